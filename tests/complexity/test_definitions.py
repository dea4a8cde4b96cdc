from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

from tests.complexity import definitions
from tests.reference import distances, mixed_table, prim
from toolkit.complexity import MEASURES, Geometry, measure, neighborhood
from toolkit.complexity.measures import values_or_nan
from toolkit.complexity.separability import fit_linear_svm
from toolkit.tables.checks import DataWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = {
    "numbers": {"n": 150, "n_nominal": 0, "missing": 0},
    "mixed": {"n": 70, "missing": 0},
    "missing": {"n": 70, "missing": 0.15},
    "half missing": {"n": 50, "missing": 0.5},
    "ties": {"n": 80, "n_nominal": 0, "missing": 0, "steps": 5},
    "duplicates": {"n": 70, "n_numeric": 2, "n_nominal": 1, "missing": 0.1, "steps": 2},
    "nominal": {"n": 60, "n_numeric": 0, "n_nominal": 3, "missing": 0},
    "wide": {"n": 12, "n_numeric": 14, "n_nominal": 1, "missing": 0.05},
}


def table(kind, seed):
    """2 to 4 classes. Every other table has patients, and every third a class of one row."""
    X, y = mixed_table(seed, n_classes=2 + (seed % 3 == 1), **KINDS[kind])
    if seed % 3 == 2:
        y[5:9], y[-1] = 2, 3
    if "number 0" in X:
        X["number 0"] += y * (0.1 if "steps" in KINDS[kind] else 1.5)
    groups = np.random.default_rng(seed).integers(len(y) // 3, size=len(y))
    if seed % 4 == 3:  # each patient has one label
        groups = groups // 2 * 4 + y
    return X, y, groups if seed % 2 else None


def made_up_rows(geometry):
    columns = zip(geometry.encoder.columns, geometry.between(), strict=True)
    return pd.DataFrame(
        {c.name: [v if np.isnan(v) else c.decode(v) for v in values] for c, values in columns}
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_every_measure_is_its_definition(kind, seed):
    X, y, groups = table(kind, seed)
    geometry, ids = Geometry(X, y, groups), np.arange(len(y)) if groups is None else groups
    allowed, made_up, enemies = ids[:, None] != ids, made_up_rows(geometry), geometry.nearest[1][1]
    matrix = np.where(allowed, distances(X), np.inf)
    assert matrix[tuple(geometry.edges.T)].sum() == pytest.approx(
        matrix[tuple(prim(matrix).T)].sum()
    )
    to_enemies = np.where(y[:, None] != y, matrix, np.inf)
    assert to_enemies[np.arange(len(y)), enemies] == pytest.approx(to_enemies.min(axis=1))

    expected = (
        definitions.features(X, y)
        | definitions.neighbours(X, y, allowed, made_up, geometry.edges, enemies, geometry.ranks)
        | definitions.network(definitions.gower(X), y, allowed)
        | definitions.proportions(X, y)
    )
    values = dict(zip(MEASURES, values_or_nan(geometry, list(MEASURES)), strict=True))
    linear = np.array([values.pop(name) for name in ("l1", "l2", "l3")])
    assert values == pytest.approx(expected, abs=1e-6)
    least, most = definitions.linearity(X, y, made_up)
    assert (least - 1e-12 <= linear).all() and (linear <= most + 1e-12).all()


@pytest.mark.filterwarnings("ignore:intra_inter. no finite")
@pytest.mark.parametrize("kind", ["numbers", "duplicates"])
@pytest.mark.parametrize("seed", [0, 3])
def test_parts_and_shuffles_are_tables_of_their_own(kind, seed):
    X, y, groups = table(kind, seed)
    geometry, rows = Geometry(X, y, groups), np.arange(len(y)) % 3 > 0
    values_or_nan(geometry, names := list(MEASURES))
    alone = measure(X[rows].iloc[:, 1:], y[rows], names, groups if groups is None else groups[rows])
    assert values_or_nan(geometry.part(rows, slice(1, None)), names) == pytest.approx(
        alone.tolist()
    )
    shuffled = geometry.shuffled(np.random.default_rng(0))
    names = names if kind == "numbers" else unseeded(names)
    alone = measure(X, shuffled.classes, names, groups)
    assert values_or_nan(shuffled, names) == pytest.approx(alone.tolist())


@pytest.mark.parametrize(
    "n, columns, shift, share",
    [(200, 5, 0, 0.5), (200, 3, 0, 0.05), (90, 4, 9, 0.3), (20, 60, 1, 0.4)],
)
def test_the_plane_is_as_good_as_libsvms(n, columns, shift, share):
    signs = np.where(np.arange(n) < share * n, 1.0, -1.0)
    points = np.random.default_rng(n).normal(size=(n, columns)) + shift * signs[:, None]
    points[:, -1] = points[:, 0]

    def cost(plane):
        margins = signs * (points @ plane[:-1] + plane[-1])
        return plane[:-1] @ plane[:-1] / 2 + np.maximum(1 - margins, 0).sum()

    machine = SVC(kernel="linear", tol=1e-4).fit(points, signs)
    ours, theirs = fit_linear_svm(points.T, signs), np.r_[machine.coef_[0], machine.intercept_]
    assert cost(theirs) - 0.01 <= cost(ours) <= cost(theirs) + 1e-7
    assert ours[:-1] == pytest.approx(theirs[:-1], abs=2e-3)


def test_a_made_up_row_lies_between_two_of_its_class():
    X, y = mixed_table(0, 30, missing=0, n_classes=3)
    numbers, levels = X.iloc[:, :3].to_numpy(), X.iloc[:, 3:].to_numpy()
    for row, label in zip(made_up_rows(Geometry(X, y)).to_numpy(), y, strict=True):
        assert any(
            np.ptp(share := (row[:3] - numbers[one]) / (numbers[other] - numbers[one])) < 1e-9
            and 0 < share[0] <= 0.5
            and (row[3:] == levels[one]).all()
            for one, other in permutations(np.flatnonzero(y == label), 2)
        )


def unseeded(names):
    return [name for name in names if name not in ("boundary", "n1", "t1", "n4", "l3")]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_range_order_units_and_names(kind, seed):
    X, y, groups = table(kind, seed)
    values = measure(X := X.round(9), y, "all", groups)
    assert (values >= 0).all() and (values.drop(["intra_inter", "t2"]) <= 1).all()

    def check(again):
        assert again.to_dict() == pytest.approx(values[again.index].to_dict(), abs=1e-6)

    order = np.random.default_rng(0).permutation(len(y))
    check(measure(X.iloc[order], y[order], "all", groups if groups is None else groups[order]))
    units = {name: X[name] * 1e-5 + 3e-4 for name in X.select_dtypes("number")}
    check(measure(X.assign(**units, constant=1, empty=np.nan), y, "all", groups))
    check(measure(X, np.array(list("zyxw"))[y], unseeded(MEASURES), groups))
    check(measure(X.iloc[:, ::-1], y, [n for n in unseeded(MEASURES) if n != "f4"], groups))


def test_a_column_that_few_rows_have_does_not_make_noise_easy():
    X, y = mixed_table(0, 200, missing=0)
    sparse = X.assign(troponin=pd.Series({0: 0.1, 2: 5.0}))
    names = ["f1", "f1v", "f2", "f3", "f4"]
    assert (measure(sparse, y, names) - measure(X, y, names)).abs().max() < 0.1


@pytest.mark.filterwarnings("ignore:Column 'name' looks like an id")
def test_nor_does_a_column_of_ids():
    X, y = mixed_table(0, 60)
    names = ["f1", "f1v", "f2", "f3", "f4", "l1", "t2"]
    again = measure(X.assign(name=[f"P{row}" for row in X.index]), y, names)
    pd.testing.assert_series_equal(again, measure(X, y, names))


def test_a_nominal_column_that_decides_the_class_is_easy_with_any_number_of_levels():
    wards = np.arange(24) % 6
    values = measure(pd.DataFrame({"ward": wards.astype(str)}), wards % 2, "all")
    assert values[["f1", "f1v", "f2", "f3", "f4", "l2", "n3"]].max() < 1e-9


@pytest.mark.parametrize(
    "X, y, names, reason",
    [
        ([[1]] * 4, "aabb", "f1 f1v f2 f3 f4 l1 l2 l3 t2 t3 t4", "no column varies"),
        ([[0], [1], [2]], "abc", "intra_inter n2", "no class has two rows"),
        ([[0], [0], [0], [0], [1], [1], [1], [1]], "aabbaabb", "intra_inter n2", "identical row"),
    ],
)
def test_an_undefined_measure_carries_its_reason(X, y, names, reason):
    with pytest.warns(DataWarning, match=reason):
        values = measure(X, list(y), "all")
    reasons = values.attrs["undefined"]
    assert set(values.index[values.isna()]) == set(reasons)
    assert [name for name in reasons if reason in reasons[name]] == names.split()


def test_past_5000_rows_two_measures_say_that_they_are_sampled():
    X, y = mixed_table(0, 5001, missing=0)
    values = measure(X, y, ["density", "clscoef", "hubs"])
    assert values.name == "complexity (clscoef and hubs from a sample of 5,000 of the 5,001 rows)"
    assert list(values.attrs["sampled"]) == ["clscoef", "hubs"]
    assert not measure(X[1:], y[1:], "hubs").attrs and not measure(X, y, "density").attrs


def test_the_sample_is_measured_exactly_and_density_on_all_rows(monkeypatch):
    monkeypatch.setattr(neighborhood, "MAX_GRAPH_ROWS", 90)
    X, y, groups = table("numbers", 1)
    apart, allowed = definitions.gower(X), groups[:, None] != groups
    rows = Geometry(X, y, groups).ranks < 90
    expected = definitions.network(apart[rows][:, rows], y[rows], allowed[rows][:, rows])
    expected["density"] = definitions.network(apart, y, allowed)["density"]
    assert measure(X, y, list(expected), groups).to_dict() == pytest.approx(expected)


def test_dates_are_numbers_and_grades_are_numbers_except_in_distances():
    X, y = mixed_table(0, 60)
    days, grades = np.random.default_rng(0).integers([[90], [4]], size=(2, 60))
    dates = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    values = measure(X.assign(day=dates, grade=pd.Categorical(grades, ordered=True)), y, "all")
    for cells, names in [(grades, "f1 f1v f2 f3 f4 l1 t3"), (grades.astype(str), "n2 n4 t1 hubs")]:
        again = measure(X.assign(day=days, grade=cells), y, names.split())
        assert again.tolist() == pytest.approx(values[again.index].tolist())
