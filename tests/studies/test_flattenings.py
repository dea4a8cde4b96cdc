import numpy as np
import pandas as pd
import pytest

from toolkit import complexity, datasets, evaluation, flattening, studies
from toolkit.studies.flattenings import CLASSIFIERS

DATA = datasets.make_microcalcifications(50)


@pytest.fixture(scope="module")
def study():
    return studies.compare_flattenings(DATA.frame, n_splits=3, n_repeats=2)


def noise(seed, n=90):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((n * 6, 2)), columns=["size", "other"])
    return table.assign(patient=np.arange(n * 6) // 6, diagnosis=np.arange(n * 6) // 6 % 2)


def test_every_method_is_tried_on_both_sets(study):
    for _, rows in study.table.groupby("attributes"):
        assert set(rows["flattening"].str.split().str[0]) == set(flattening.METHODS)
    assert study.baseline_error == pytest.approx(
        DATA.frame.drop_duplicates("patient")["diagnosis"].value_counts(normalize=True).min()
    )
    assert len(study.table) == 28 and "simulated" in repr(study)


@pytest.mark.parametrize("method", ["all", "medoid", "summary"])
def test_a_row_is_what_the_parts_give_alone(study, method):
    row = study.table.set_index(["attributes", "flattening"]).loc["reduced", method]
    flat = flattening.flatten(DATA.frame, method=method, columns="reduced")
    groups = flat.index if method == "all" else None
    measures = complexity.measure(flat.iloc[:, :-1], flat["diagnosis"], groups=groups)
    assert row[measures.index].tolist() == pytest.approx(measures.tolist())
    for name, inner in CLASSIFIERS.items():
        model = flattening.FlattenedClassifier(inner, method=method, columns="reduced")
        X = DATA.frame.drop(columns="diagnosis")
        figures = evaluation.evaluate(model, X, DATA.y, n_splits=3, n_repeats=2).metrics
        errors = row[[f"{name}_error", f"{name}_high", f"{name}_low"]].tolist()
        assert errors == pytest.approx((1 - figures.loc["accuracy"]).tolist())
        assert row[f"{name}_rmse"] == pytest.approx(figures.loc["rmse", "value"])


def test_the_papers_tables_give_the_correlations_quoted_from_it():
    table = datasets.published_flattenings()
    found = studies.correlations(table).loc["all"]
    np.testing.assert_allclose(found, [[0.77, 0.66, 0.15], [0.86, 0.695, 0.05]], atol=0.005)
    full = table[table["attributes"] == "all"]
    assert full["boundary"].corr(full["intra_inter"]) == pytest.approx(0.75, abs=0.005)


def test_a_planted_signal_is_found_by_the_flattenings_that_keep_it():
    table = noise(0)
    table.loc[(table.index % 6 == 2) & (table["diagnosis"] == 1), "size"] += 0.8
    study = studies.compare_flattenings(table, n_repeats=1)
    winners = set(study.table.loc[study.table["beats_random"], "flattening"])
    assert {"highest size", "summary"} <= winners
    assert not winners & {"lowest size", "first", "last"}
    assert study.best["nested_error"] < 0.2


def test_on_noise_nothing_wins_and_nesting_removes_the_flattery():
    results = [studies.compare_flattenings(noise(s), n_splits=3, n_repeats=1) for s in range(10)]
    assert sum(study.table["beats_random"].any() for study in results) <= 1
    best = pd.DataFrame([study.best for study in results])
    assert best["error"].mean() < 0.42 and best["nested_error"].mean() == pytest.approx(
        0.5, abs=0.05
    )


def test_a_sample_is_of_whole_patients_whatever_the_order_and_says_so():
    table, few = noise(0), {"extremes": {}, "n_splits": 3, "n_repeats": 1, "sample": 30}
    one, other = (
        studies.compare_flattenings(rows, time="visit", **few)
        for rows in (table.assign(visit=table.index), table.assign(visit=table.index)[::-1])
    )
    pd.testing.assert_frame_equal(one.table, other.table)
    assert one.table.at[0, "n_rows"] == 180 and "30 of 90, drawn at random" in one.summary
