"""The files in models/ stand for users' files: add to them, and never write one again.

`python -m tests.io.test_models` writes those of the present version that are missing.
"""

import datetime as dt
import json
import os
import warnings
from decimal import Decimal
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

from toolkit import (
    aggregation,
    charts,
    clustering,
    datasets,
    evaluation,
    flattening,
    io,
    neighbors,
    regression,
    studies,
    trees,
)
from toolkit.io import models
from toolkit.io.model_kinds import KINDS, kind_of
from toolkit.io.models import pack, unpack
from toolkit.tables.checks import DataWarning
from toolkit.tables.estimators import positive_class_of

pytestmark = pytest.mark.filterwarnings("ignore::toolkit.tables.checks.DataWarning")

KEPT = Path(__file__).parent / "models"
SMALL = trees.C45Classifier(max_leaves=4)
MODELS = {
    "c45": trees.C45Classifier(max_leaves=6, class_weight={"died": 2, "lived": 1}),
    "risk_tree": trees.RiskTreeClassifier(4),
    "c45_rules": trees.C45RulesClassifier(),
    "boosted_c45": trees.BoostedC45Classifier(3, max_depth=2),
    "id3": trees.ID3Classifier(2),
    "regression_tree": trees.RegressionTree(2),
    "forest": trees.ForestClassifier(3, min_cases=8, importance=True),
    "additive_classifier": regression.AdditiveClassifier(directions={"age": 1}),
    "additive_regressor": regression.AdditiveRegressor(n_variables=3),
    "points": regression.PointsClassifier(4),
    "ibk": neighbors.IBkClassifier(3),
    "som": clustering.SOM((3, 3), start="random", n_clusters=2),
    "fuzzy_cmeans": clustering.FuzzyCMeans(2, norm="mahalanobis"),
    "condorcet": clustering.CondorcetClustering(3),
    "local_models": clustering.LocalModels(SMALL, by="smoker", min_cases=20),
    "wowa_classifier": aggregation.WOWAClassifier(learner=aggregation.Genetic(4, 3)),
    "wowa_regressor": aggregation.WOWARegressor(),
    "flattened": flattening.FlattenedClassifier(SMALL, method="medoid"),
    "complexity_search": studies.ComplexitySearch(SMALL, n_best=1, max_columns=2),
    "lvq": evaluation.LVQClassifier(2),
    "elm": evaluation.ELMClassifier(4),
    "design_matrix": evaluation.DesignMatrix(),
    "pipeline": evaluation.logistic_regression(),
}
IN_VERSION_1 = [kind for kind in MODELS if not kind.startswith(("additive", "points", "risk"))]


def simulated(n, seed=0):
    random = np.random.default_rng(seed)
    age = random.normal(60, 12, n).round(1)
    risk = np.repeat((age[::2] - 60) / 12 + random.normal(0, 0.7, n // 2), 2)
    X = pd.DataFrame(
        {
            "patient": [f"PAT{seed}{row // 2:05}" for row in range(n)],
            "age": age,
            "urea": np.where(
                random.random(n) < 0.1, np.nan, (7 + risk + random.random(n)).round(1)
            ),
            "ward": random.choice(["médica", "surgical", "trauma"], n),
            "smoker": random.random(n) < 0.5,
        },
        [f"ROW{row}" for row in range(n)],
    )
    return X, risk


def shown_to(model, X):
    return X if isinstance(model, flattening.FlattenedClassifier) else X.drop(columns="patient")


def fitted(model, n=60):
    X, risk = simulated(n)
    y = risk if is_regressor(model) else np.where(risk > 0.3, "died", "lived")
    return clone(model).fit(shown_to(model, X), y)


def answers(model, X):
    X = shown_to(model, X)
    methods = ["predict", "predict_proba", "decision_function", "transform"]
    return {m: getattr(model, m)(X).tolist() for m in methods if hasattr(model, m)}


def new_rows():
    X = simulated(8, seed=1)[0]
    X.loc["ROW0", "ward"], X.loc["ROW1", "age"] = "burns", np.nan
    return X


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def again(model, path):
    io.save_model(model, path)
    return io.load_model(path)


def test_every_model_has_a_kind_that_stores_all_its_settings():
    packages = [trees, neighbors, clustering, aggregation, flattening, studies, evaluation]
    packages.append(regression)
    exported = [getattr(package, name) for package in packages for name in package.__all__]
    ours = {c for c in exported if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert ours <= {type(model) for model in MODELS.values()}
    assert [kind_of(model) for model in MODELS.values()] == list(MODELS)
    for kind in KINDS.values():
        if kind.path.startswith("."):
            assert set(kind.settings) == set(signature(kind.cls).parameters) - {"n_jobs"}


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_model_is_the_same_but_for_its_training_rows(kind, path):
    model, X = fitted(MODELS[kind]), new_rows()
    loaded = again(model, path)
    assert answers(loaded, X) == answers(model, X) and repr(loaded) == repr(model)
    per_row = {"oob_votes_", "cells_", "labels_", "memberships_", "seen_", "id_columns_"}
    assert set(vars(model)) - set(vars(loaded)) <= per_row | {"n_iter_"}
    for name in set(vars(model)) & {"oob_votes_", "cells_", "labels_", "memberships_"}:
        with pytest.raises(AttributeError, match=f"from a file has no {name}"):
            getattr(loaded, name)
    if hasattr(model, "explain"):
        row = shown_to(model, X).iloc[[1]]
        assert str(loaded.explain(row)) == str(model.explain(row))
    for method in ["export_text", "nodes", "planes", "hits", "u_matrix", "centres"]:
        if hasattr(model, method):
            assert str(getattr(loaded, method)()) == str(getattr(model, method)())
    text = path.read_text()
    json.loads(text, parse_constant=pytest.fail)
    assert "PAT0" not in text and "ROW" not in text
    for same in (loaded, fitted(loaded)):
        io.save_model(same, path)
        assert path.read_text() == text or (kind == "ibk" and same is loaded)  # rows reordered


def assert_as_recorded(found, recorded):
    for method, values in json.loads(recorded.read_text()).items():
        if np.array(values).dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-12)
        else:
            assert found[method] == values


@pytest.mark.parametrize(
    "kind, version, folder",
    [(kind, 1, KEPT) for kind in IN_VERSION_1] + [(kind, 2, KEPT / "version_2") for kind in MODELS],
)
def test_a_stored_file_still_opens_and_can_be_saved_again(kind, version, folder, path):
    assert json.loads((folder / f"{kind}.json").read_text())["version"] == version
    model, rows = io.load_model(folder / f"{kind}.json"), pd.read_csv(KEPT / "rows.csv")
    for same in (model, again(model, path)):
        assert_as_recorded(answers(same, rows), folder / "expected" / f"{kind}.json")


@pytest.mark.parametrize("kind", IN_VERSION_1)
def test_version_1_predicts_as_before_from_changed_columns(kind, path):
    """The answers were recorded by the release that wrote version 1."""
    model, rows = io.load_model(KEPT / f"{kind}.json"), pd.read_csv(KEPT / "changed_rows.csv")
    for same in (model, again(model, path)):
        assert_as_recorded(answers(same, rows), KEPT / "expected_changed" / f"{kind}.json")


def test_version_1_warns_of_a_level_in_another_case():
    with pytest.warns(DataWarning, match="'ward' has .*'SURGICAL'"):
        answers(io.load_model(KEPT / "pipeline.json"), pd.read_csv(KEPT / "changed_rows.csv"))


@pytest.mark.parametrize("name", ["forest", "wowa"])
def test_a_threshold_of_version_1_still_serves_the_rarest_class(name, path):
    """These were fitted with positive=None on a 0/1 outcome of which two thirds were 1."""
    model, rows = io.load_model(KEPT / f"rare_zero_{name}.json"), pd.read_csv(KEPT / "rows.csv")
    for same in (model, again(model, path)):
        assert (same.positive, same.positive_, same.positive_class_) == (None, 0, 0)
        assert_as_recorded(answers(same, rows), KEPT / "expected" / f"rare_zero_{name}.json")


def test_version_1_gets_the_positive_class_where_its_content_tells():
    def stored(name):
        return positive_class_of(io.load_model(KEPT / f"{name}.json"))

    telling = "c45_rules boosted_c45 id3 forest ibk local_models wowa_classifier flattened"
    assert np.mean(simulated(60)[1] > 0.3) < 0.5
    assert {stored(kind) for kind in telling.split()} == {"died"}
    # The tree's counts are weighted by class, and the others store no counts.
    assert {stored(kind) for kind in ["c45", "lvq", "elm", "pipeline", "design_matrix"]} == {None}
    assert stored("rare_zero_c45") == stored("rare_zero_pipeline") == 1


@pytest.mark.parametrize("kind", [kind for kind in MODELS if is_classifier(MODELS[kind])])
@pytest.mark.parametrize("labels, positive", [((0, 1), 1), (("ill", "well"), "ill")])
def test_the_positive_class_travels_with_the_model(kind, labels, positive, path):
    X, risk = simulated(60)
    y = np.where(risk > np.quantile(risk, 1 / 3), labels[1], labels[0])
    model = clone(MODELS[kind]).set_params(**({"class_weight": None} if kind == "c45" else {}))
    model.fit(shown_to(model, X), y)
    assert positive_class_of(model) == positive_class_of(again(model, path)) == positive


@pytest.mark.parametrize("wrap", [clone, flattening.FlattenedClassifier, clustering.LocalModels])
def test_a_named_positive_class_travels_too(wrap, path):
    assert (
        again(fitted(wrap(trees.ForestClassifier(3, positive="lived"))), path).positive_class_
        == "lived"
    )


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("form", ["text", "filtered", "index"])
def test_names_never_reach_a_file(kind, form, path):
    X, risk = simulated(300)
    names = pd.Series([f"Surname{row // 2:03}" for row in range(300)], X.index)
    if form == "index":
        X = X.set_axis(names.to_numpy())
    elif form == "text":
        X = X.assign(who=names)
    else:  # most of the names are left only as declared categories
        X, risk = X.assign(who=names.astype("category"))[:16], risk[:16]
    y = risk if is_regressor(MODELS[kind]) else np.where(risk > np.median(risk), "died", "lived")
    model = clone(MODELS[kind]).fit(shown_to(MODELS[kind], X), y)
    if form == "index" or (kind == "complexity_search" and "who" not in model.used_columns_):
        io.save_model(model, path)
        assert "Surname" not in path.read_text()
    else:
        with pytest.raises(ValueError, match="'who' looks like an id"):
            io.save_model(model, path)


@pytest.mark.parametrize(
    "model",
    [
        SMALL,
        trees.C45RulesClassifier(),
        trees.ID3Classifier(2),
        trees.RegressionTree(),
        trees.BoostedC45Classifier(2),
        trees.ForestClassifier(3, max_features=1.0),
        aggregation.WOWAClassifier({"age": 1}),
        clustering.LocalModels(SMALL, by="smoker"),
        flattening.FlattenedClassifier(SMALL, method="summary"),
        flattening.FlattenedClassifier(SMALL, method="medoid", columns=["age"]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_levels_of_an_unused_column_are_not_written(model, path):
    X = simulated(200)[0].assign(age=np.repeat([40.0, 70.0], 100))
    model = clone(model).fit(shown_to(model, X), np.repeat([0, 1], 100))
    loaded = again(model, path)
    assert "ward" not in loaded.used_columns_ and "surgical" not in path.read_text()
    assert answers(loaded, X) == answers(model, X)


def test_a_small_groups_many_diagnoses_are_not_taken_for_ids(path):
    icu = datasets.make_icu(400)
    X = icu.X.assign(unit=np.arange(400) % 7)
    model = clustering.LocalModels(SMALL, by="unit").fit(X, icu.y)
    assert len(again(model, path).models_) == 7


def numbers_in(packed):
    if isinstance(packed, dict | list):
        parts = packed.values() if isinstance(packed, dict) else packed
        return [number for part in parts for number in numbers_in(part)]
    return [packed] if isinstance(packed, float) else []


@pytest.mark.parametrize("kind", [k for k in MODELS if k not in ("c45", "ibk", "lvq")])
def test_a_file_holds_none_of_the_patients_own_values(kind, path):
    X, risk = simulated(200)
    X = X.assign(age=X["age"] + np.random.default_rng(1).random(200), urea=7 + risk + X["age"] / 97)
    model = {
        "forest": trees.ForestClassifier(),
        "boosted_c45": trees.BoostedC45Classifier(),
        "local_models": clustering.LocalModels(trees.ForestClassifier(5), by="smoker"),
        "flattened": flattening.FlattenedClassifier(trees.ForestClassifier(5), method="medoid"),
        "complexity_search": studies.ComplexitySearch(trees.ForestClassifier(5), n_best=1),
    }.get(kind, clone(MODELS[kind]))
    y = risk + X["age"] / 1000 if is_regressor(model) else np.where(risk > 0.3, "died", "lived")
    io.save_model(model.fit(shown_to(model, X), y), path)
    own = np.concatenate([X["age"], X["urea"], y if is_regressor(model) else []])
    stored = np.unique(numbers_in(json.loads(path.read_text())))
    # A single tree rounds its thresholds up to six decimals, which would hide nothing.
    n_found = (np.abs(own[:, None] - stored).min(axis=1) < 1.1e-6).sum()
    assert n_found <= (4 if kind == "forest" else 0)  # so many thresholds come this close by chance


@pytest.mark.parametrize("kind", [k for k in MODELS if k not in ("ibk", "c45_rules")])
def test_a_file_does_not_grow_with_the_rows(kind, path):
    sizes = []
    for n in (200, 2000):
        model = clone(MODELS[kind])
        io.save_model(
            fitted(model.set_params(min_cases=n / 8) if kind == "forest" else model, n), path
        )
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] + 1800  # less than a byte for each added row


@pytest.mark.parametrize(
    "model, holds",
    [
        (MODELS["ibk"], True),
        (MODELS["lvq"], True),
        (flattening.FlattenedClassifier(MODELS["ibk"]), True),
        (clustering.LocalModels(MODELS["ibk"], min_cases=10), True),
        (trees.C45Classifier(teacher=MODELS["ibk"]), False),
        (MODELS["som"], False),
    ],
)
def test_a_file_with_training_rows_says_so(model, holds, path):
    model = fitted(model)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        loaded = again(model, path)
    assert any("training row" in str(each.message) for each in caught) == holds
    assert json.loads(path.read_text())["holds_training_rows"] == holds
    assert answers(loaded, new_rows()) == answers(model, new_rows())


def test_a_fitted_teacher_and_a_maps_first_epoch_are_left_out(path):
    taught = fitted(SMALL).set_params(teacher=fitted(MODELS["ibk"]))
    assert not hasattr(again(taught, path).teacher, "codes_")
    som = again(fitted(MODELS["som"]), path)
    assert len(som.history_) == 1
    with pytest.raises(ValueError, match="only its last epoch"):
        som.at_epoch(0, new_rows())
    with pytest.raises(AttributeError, match="from a file has no cells_"):
        charts.som_map(som, [0, 1] * 30)


@pytest.mark.parametrize("name, rows", [("patient_id", 24), ("surname", 60)])
def test_a_column_of_ids_is_refused(name, rows, path):
    X, risk = simulated(rows)
    model = trees.C45Classifier().fit(X[["age"]].assign(**{name: X.index}), risk > 0)
    with pytest.raises(ValueError, match=f"'{name}' looks like an id"):
        io.save_model(model, path)


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "NaN"],
        [False, True],
        [1, 2**60],
        [0.5, np.inf],
        pd.interval_range(0, 2),
        pd.to_datetime(["2020-01-01", "2021-06-01"]),
        pd.to_datetime(["2020-01-01", "2021-06-01"]).tz_localize("Europe/Madrid"),
        pd.to_datetime(["2020-01-01", "2021-06-01"], utc=True),
        pd.to_timedelta([1, 2], unit="D"),
        pd.period_range("2020-01", periods=2, freq="M"),
        [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
        [dt.time(8), dt.time(20)],
        [Decimal("0.1"), Decimal("0.2")],
        [b"a", b"b"],
    ],
    ids=lambda levels: repr(levels[1]),
)
def test_levels_and_classes_keep_their_types(levels, path):
    cells = pd.Series(pd.Categorical.from_codes([0, 1] * 4, levels))
    X = pd.DataFrame({("a", 1): cells, 7: range(8)})
    model = trees.C45RulesClassifier().fit(X, cells)
    loaded = again(model, path)
    assert repr(loaded.encoder_) == repr(model.encoder_)
    assert repr(loaded.predict(X)) == repr(model.predict(X))
    assert loaded.export_text() == model.export_text()


def test_dates_with_a_zone_are_told_as_before(path):
    X = pd.DataFrame({"admitted": pd.date_range("2020", periods=8, tz="Europe/Madrid")})
    model = trees.ID3Classifier(2).fit(X, [*"aaaabbbb"])
    loaded = again(model, path)
    assert loaded.export_text() == model.export_text() and loaded.bins_ == model.bins_


@pytest.mark.parametrize("array", [np.array([np.nan, np.inf, -np.inf, -0.0]), np.empty((3, 0))])
def test_awkward_arrays(array):
    text = json.dumps(pack(array, "array", set()), allow_nan=False)
    assert repr(unpack(json.loads(text))) == repr(array)


class Mine(trees.C45Classifier):
    pass


@pytest.mark.parametrize(
    "make, error, words",
    [
        (lambda: SMALL, NotFittedError, "not fitted"),
        (lambda: "model.json", TypeError, "a model, then a path"),
        (lambda: fitted(Mine()), TypeError, "'Mine'"),
        (lambda: fitted(SMALL).set_params(teacher=GaussianNB()), TypeError, "teacher.*GaussianNB"),
        (
            lambda: fitted(aggregation.WOWAClassifier(lambda X, y: [1, 1, 1, 1])),
            TypeError,
            "WOWAClassifier.importance.*function",
        ),
        (
            lambda: fitted(MODELS["pipeline"]).set_params(logisticregression__tol=1),
            TypeError,
            "tol: only its default",
        ),
    ],
)
def test_a_refusal_leaves_the_old_file(make, error, words, path):
    path.write_text("old")
    with pytest.raises(error, match=words):
        io.save_model(make(), path)
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        io.save_model(fitted(SMALL), path)
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda text: "", "not JSON"),
        (lambda text: text[:900], "not JSON"),
        (lambda text: "[1]", "its format"),
        (lambda text: text.replace('"version":1', '"version":"1"'), "no version"),
        (lambda text: text.replace('"version":1', '"version":3'), "version 3.*Upgrade"),
        (lambda text: text.replace('"values":[1', '"values":[9'), "checksum"),
        (lambda text: text.replace('rows":false', 'rows":true'), "checksum"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, words, path):
    path.write_text(change((KEPT / "c45.json").read_text()))
    with pytest.raises(ValueError, match=f"model.json.*{words}"):
        io.load_model(path)


@pytest.mark.parametrize("change", [{"type": "collections.Counter"}, {"predict": 1}])
def test_only_listed_kinds_and_fields_load(change, path):
    content = json.loads((KEPT / "c45.json").read_text())
    content["model"] |= change
    del content["sha256"]
    path.write_text(json.dumps(content | {"sha256": models._checksum(content)}))
    with pytest.raises(ValueError, match="unknown or missing"):
        io.load_model(path)


def test_a_file_may_be_indented_and_saved_by_windows(path):
    content = json.loads((KEPT / "c45.json").read_text())
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False), "utf-8-sig", newline="\r\n")
    assert io.load_model(path).export_text() == io.load_model(KEPT / "c45.json").export_text()


if __name__ == "__main__":
    folder = KEPT / f"version_{models.VERSION}"
    for kind, model in MODELS.items():
        if not (folder / f"{kind}.json").exists():
            model = fitted(model)
            io.save_model(model, folder / f"{kind}.json")
            expected = answers(model, pd.read_csv(KEPT / "rows.csv"))
            (folder / "expected" / f"{kind}.json").write_text(json.dumps(expected) + "\n")
