import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

from tests.reference import mixed_table, tables
from toolkit import association

SEX = [*"VMMVMVMVV"]
DIAGNOSIS = [5, 18, 5, 50, 18, 21, 30, 21, 21]
AGE, FIO2 = [25, 50, 23, 40, 73, 65, 48, 35, 39], [65, 80, 75, 85, 60, 70, 60, 45, 55]
BY_SEX = [*"VVVVVMMMM"]


def test_the_books_table_6_3_without_its_misprints():
    assert association.chi_square(SEX, DIAGNOSIS) == pytest.approx(6.975)
    assert association.cramers_v(SEX, DIAGNOSIS) == pytest.approx(0.880, abs=5e-4)
    assert association.pearson(AGE, FIO2) == pytest.approx(-0.019, abs=5e-4)
    X = pd.DataFrame({"sex": SEX, "diagnosis": map(str, DIAGNOSIS), "age": AGE, "fio2": FIO2})
    book = association.matrix(X, method="book")
    assert book.loc["sex"].tolist()[:3] == pytest.approx([1, 0.880, 0.1], abs=5e-4)


def test_the_books_overlaps():
    ages = [25, 35, 45, 48, 50, 45, 50, 55, 75]
    assert association.overlap(AGE, SEX) == pytest.approx(0.1)
    # The book rounds 5/30 to 17%, and so prints 0.815 and 0.1025.
    assert association.overlap(ages, BY_SEX) == pytest.approx(0.815 + (0.17 - 5 / 30) / 2)
    assert 1 - association.overlap(ages, BY_SEX, True) == pytest.approx(
        0.1025 - (0.17 - 5 / 30) / 4
    )


@pytest.mark.parametrize(
    "first, degrees, expected",
    [
        ([90, 80, 90, 70, 80, 15, 20, 5, 10], [1, 2, 3, 1, 1, 1, 3, 2, 1], 0.875),
        ([90, 10, 50, 90, 10, 90, 10, 90, 10], [9, 4, 1, 7, 7, 9, 4, 4, 3], 0.371),
    ],
)
def test_the_books_fuzzy_examples(first, degrees, expected):
    memberships = np.c_[first, np.subtract(100, first)] / 100
    closeness = association.fuzzy_closeness(memberships, BY_SEX, np.divide(degrees, 10))
    assert closeness == pytest.approx(expected, abs=5e-4)


def test_the_books_table_6_22():
    cells = [0.4, 0.4, 0.45, 0.15, 0.15, 0.7, 0.3, 0.3, 0.55, 0.05, 0.05, 0.9]
    distance = association.membership_distance([[0.05, 0.05, 0.9]], [[0.45, 0.2, 0.35, 0]])
    assert distance == pytest.approx(sum(cells))


@given(tables(n=60, n_numeric=3, n_nominal=2, missing=0.1))
def test_the_matrix_against_scipy(data):
    X = data[0].assign(**{"number 2": pd.Categorical(data[0]["number 2"], ordered=True)})
    matrix = association.matrix(X)
    np.testing.assert_allclose(matrix, matrix.T)
    assert matrix.iat[0, 1] == pytest.approx(X["number 0"].corr(X["number 1"]), abs=1e-9)
    assert matrix.iat[0, 2] == pytest.approx(
        data[0].iloc[:, :3].corr("spearman").iat[0, 2], abs=1e-9
    )

    pair = X[["number 0", "text 0"]].dropna()
    groups = [part for _, part in pair["number 0"].groupby(pair["text 0"])]
    f, between, n = stats.f_oneway(*groups).statistic, len(groups) - 1, len(pair)
    epsilon = between * (f - 1) / (between * f + n - len(groups))
    assert matrix.iat[0, 3] ** 2 == pytest.approx(max(epsilon, 0), abs=1e-9)

    counts = pd.crosstab(X["text 0"], X["text 1"]).to_numpy()
    (r, k), n = counts.shape, counts.sum()
    phi = max(stats.chi2_contingency(counts, False).statistic / n - (r - 1) * (k - 1) / (n - 1), 0)
    least = min(size - (size - 1) ** 2 / (n - 1) - 1 for size in (r, k))
    assert matrix.iat[3, 4] ** 2 == pytest.approx(phi / least, abs=1e-9)
    assert association.cramers_v(X["text 0"], X["text 1"]) == pytest.approx(
        stats.contingency.association(counts)
    )
    np.testing.assert_allclose(
        association.with_outcome(X, X["text 0"]), matrix["text 0"], atol=1e-7
    )


def test_crisp_memberships_give_the_nominal_figures():
    X = mixed_table(0, 90, missing=0)[0]
    X["text 0"] = X["text 1"].where(X["number 0"] > 0, "a")
    columns = pd.get_dummies(X[["text 0", "text 1"]], dtype=float)
    sets = {"text 0": columns.columns[:4], "text 1": columns.columns[4:]}
    for fuzzy in (sets, {"text 1": sets["text 1"]}):
        table = X.drop(columns=list(fuzzy)).join(
            columns[[c for own in fuzzy.values() for c in own]]
        )
        pd.testing.assert_frame_equal(
            association.matrix(table, fuzzy), association.matrix(X), atol=1e-7
        )


def test_independent_variables_are_near_0_by_default_but_not_in_the_book():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.dirichlet([9, 9, 9], 2000), columns=[*"abc"])
    X = X.assign(x=random.normal(size=2000), p=random.integers(50, size=2000).astype(str))
    X["q"] = random.integers(40, size=2000).astype(str)
    default, book = (
        association.matrix(X, {"f": [*"abc"]}, method) for method in ("default", "book")
    )
    assert np.abs(default - np.eye(4)).max(axis=None) < 0.1
    assert book.at["f", "p"] > 0.7 and book.at["p", "q"] > 0.15


def test_what_cannot_be_measured_is_nan():
    X = pd.DataFrame({"a": [1, 2, 3, None, None, None], "b": [None] * 3 + [*"xyx"], "c": 0.1})
    assert association.matrix(X.assign(d=None, e="same")).notna().to_numpy().sum() == 2
    with pytest.raises(ValueError, match=r"memberships.* 'a'"):
        association.matrix(X, {"f": ["a", "c"]})


def test_a_wide_matrix_has_each_pairs_own_figure():
    X = mixed_table(1, 40, n_numeric=260, n_nominal=3, missing=0.2)[0].iloc[:, ::-1]
    X["text 0"] = pd.Categorical(X["text 0"], ordered=True)
    matrix, ends = association.matrix(X), X.columns[[0, 1, 2, 3, -1]]
    np.testing.assert_allclose(matrix.iloc[3:, 3:], X.iloc[:, 3:].corr(), atol=1e-9)
    np.testing.assert_allclose(matrix.loc[ends, ends], association.matrix(X[ends]), atol=1e-7)
    for name in ends:
        np.testing.assert_allclose(association.with_outcome(X, X[name]), matrix[name], atol=1e-7)
