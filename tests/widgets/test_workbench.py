"""The workbench, its code and its report."""

import re
import threading

import numpy as np
import pandas as pd
import pytest

from toolkit import datasets, evaluation, report, studies, widgets
from toolkit.charts.gateway import quick_spec
from toolkit.runtime.progress import Progress
from toolkit.widgets.workbench_steps import VIEWS

SCRIPT = "<script>alert(1)</script>"


def clinic(n=150):
    """Simulated patients."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"patient": [f"0{k + 7000}" for k in range(n)]})
    table["name"] = [f"Secret {k}" for k in range(n)]
    table["edad"], table[SCRIPT] = random.integers(20, 90, n), random.normal(size=n).round(2)
    table["sexo"] = random.choice(["mujer", "varón"], n)
    ill = table[SCRIPT] + table["edad"] / 30 + random.normal(size=n) > 2.5
    return table.assign(éxito=np.where(ill, "falleció", "vivo"))


@pytest.fixture
def bench(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", sep=";", decimal=",", index=False)
    return widgets.Workbench(tmp_path / "clinic.csv", outcome="éxito")


def rerun(bench):
    exec(bench.code, names := {"table": bench.table})
    return names["view"]


def test_ids_and_names_are_no_variables(bench):
    assert (bench.by, bench.positive, bench.message) == ("patient", "falleció", "")
    assert bench.data.X.columns.tolist() == ["edad", SCRIPT, "sexo"]


@pytest.mark.parametrize(
    ("view", "moves"),
    [
        ("profile", {"variable": "sexo"}),
        ("trees", {"cost": 3, "min_cases": 4}),
        ("map", {"n_clusters": 3}),
        ("clusters", {"m": 1.5}),
        ("wowa", {"threshold": 0.3}),
    ],
)
def test_the_code_draws_the_same_picture(bench, view, moves):
    bench.view = view
    if view == "wowa":
        bench.shown.learn()
    bench.shown.update(**moves)
    assert not bench.message and quick_spec(rerun(bench).chart) == quick_spec(bench.shown.chart)


def test_a_selection_carries_across_views_and_into_the_code(bench):
    assert bench.selected.equals(bench.data.y.index[bench.data.y == "falleció"])
    bench.shown.selected = old = bench.data.X["edad"] > 40
    bench.view = "map"
    assert bench.shown.selected.equals(old.index[old])
    bench.update(view="complexity", only_selected=True)
    assert len(bench.data.frame) == old.sum() and rerun(bench).table.equals(bench.shown.table)
    bench.view = "models"
    assert rerun(bench).figures.equals(bench.shown.figures)
    assert not re.search(r"07\d{3}'", bench.report())


def test_the_report_has_the_figures_and_no_patient(bench, tmp_path):
    bench.view = "trees"
    page, table = bench.report(), clinic()
    result = evaluation.evaluate(
        evaluation.logistic_regression(), table.iloc[:, 2:5], table["éxito"]
    )
    assert "{:.3f} ({:.3f} to {:.3f})".format(*result.metrics.loc["auc"]) in page
    assert f"{table['edad'].median():.4g} (" in page
    needed = np.ceil((1.96 / 0.05) ** 2 * (table["éxito"] == "vivo").var(ddof=0))
    assert f"3 parameters needs {needed:.0f} patients, so this cohort is too small" in page
    words = re.sub(r'"data:image[^"]*"', "", page)
    assert "&lt;script&gt;" in words and "Trees and rules" in words
    assert not re.search(rf"<script|Secret|07\d{{3}}|https?:|{tmp_path}", words)
    assert "07149" in bench.report(patients=True)


def test_a_column_of_names_that_was_kept_is_not_spelled_out():
    data = studies.prepare(clinic(), "éxito", "patient", roles={"name": "predictor"})
    validation = studies.validate(data.X, data.y, n_repeats=1)
    page = report.html(data, validation)
    assert "Secret " not in page and "150 levels" in page and "too small" in page


def test_an_error_loses_no_choice(bench):
    bench.update(view="trees", categories=["edad"])
    path, bench.path = bench.path, "nowhere.csv"
    assert "nowhere.csv" in bench.message and bench.shown is None
    bench.path = path
    assert (bench.outcome, bench.categories, bench.view) == ("éxito", ("edad",), "trees")
    bench.outcome = "edad"
    assert "Choose an outcome of 2 to 20" in bench.message


def test_several_rows_are_flattened_and_a_long_table_keeps_to_its_window():
    bench = widgets.Workbench(datasets.make_microcalcifications(40), method="mean")
    assert bench.data.X.shape == (40, 21) and not bench.message
    long = clinic().merge(
        pd.DataFrame({"hour": [1, 5, 30], "lab": "K", "result": [4, 5, 9]}), "cross"
    )
    long.loc[:2, "éxito"] = None
    bench = widgets.Workbench(long, outcome="éxito", test="lab", value="result", time="hour")
    assert set(bench.data.X["K_last"]) == {5} and bench.data.X.shape == (149, 9)
    assert "3 rows of patients with no outcome" in bench.data.description
    assert rerun(bench).selected.equals(bench.shown.selected)


def test_a_view_can_be_cancelled_and_no_choice_is_lost(bench, monkeypatch):
    started = threading.Event()

    def endless(X, y, positive):
        with Progress("Counting", 4) as progress:
            while True:
                started.set()
                progress.advance(0)

    monkeypatch.setattr("toolkit.widgets.display.PATIENCE", 0)
    monkeypatch.setitem(VIEWS, "models", VIEWS["models"]._replace(make=endless))
    bench._controls["view"].value = "models"  # as a click does, which does not wait
    assert started.wait(30)
    bench._background.children[1].click()
    bench._background.wait()
    assert "Cancelled" in bench.message and bench.outcome == "éxito"


@pytest.mark.parametrize("view", ["profile", "trees", "map", "wowa"])
def test_the_positive_class_reaches_every_view(bench, view):
    bench.update(view=view, positive="vivo")
    shown, alive = bench.shown, bench.data.y == "vivo"
    if view == "profile":
        assert shown.selected.equals(alive.index[alive])
    elif view == "map":
        assert "Proportion 'vivo'" in shown._view.spec
    else:
        assert shown.evaluation.positive == "vivo"
    assert "positive='vivo'" in bench.code


def test_text_that_is_mostly_numbers_can_be_read_as_numbers(tmp_path):
    crp = ["<0,5", "> 200", "hemolizada", None, *(f"{k},5" for k in range(146))]
    clinic().assign(crp=crp).to_csv(tmp_path / "crp.csv", sep=";", decimal=",", index=False)
    bench = widgets.Workbench(tmp_path / "crp.csv", outcome="éxito")
    assert bench.numbers == ("crp",) and "crp" not in bench.leave_out
    expected = [0.5, 200, np.nan, np.nan, *np.arange(146) + 0.5]
    np.testing.assert_array_equal(bench.data.X["crp"], expected)
    assert "2 values lost a sign such as <, and 1 of other" in bench.data.description
    assert not bench.message and "crp" in rerun(bench).patients


def test_a_comma_that_could_be_either_mark_is_not_guessed():
    table = pd.DataFrame({"died": [0, 1], "count": ["<5", "1,200"]})
    with pytest.raises(ValueError, match="Pass decimal="):
        studies.prepare(table, "died", numbers=["count"])
    assert studies.prepare(table, "died", numbers=["count"], decimal=".").X["count"][1] == 1200


def test_wowa_names_the_text_that_it_leaves_out_and_takes_one_class_against_the_rest():
    snores = ["never", "often", "always", "rarely", "no idea"] * 30
    table = clinic().assign(ward=[*"abc"] * 50, snores=snores)
    bench = widgets.Workbench(table, outcome="éxito", view="wowa")
    assert "'snores' is left out" in bench.shown.message and "'no idea'" in bench.shown.message
    assert "ward" in bench.shown.model.importance_
    bench.update(outcome="ward", positive="b")
    truth = bench.shown.evaluation.predictions["true"]
    assert ((truth == "b") == (bench.data.y[truth.index] == "b")).all() and truth.nunique() == 2


def test_visits_after_the_moment_of_prediction_can_be_cut_off():
    table = visits().assign(admitted=pd.Timestamp("2020-01-01"), pulse=[60, 70, 200] * 40)
    window = {"time": "day", "since": "admitted", "until": 48, "method": "mean"}
    bench = widgets.Workbench(table, outcome="éxito", **window)
    assert set(bench.data.X["pulse"]) == {65} and not bench.message
    assert not {"day", "admitted"} & set(bench.data.X)


def test_a_file_that_cannot_be_read_is_what_the_error_names():
    with pytest.raises(ValueError, match=r"nowhere\.csv"):
        widgets.Workbench("nowhere.csv", outcome="died")


def visits():
    table = clinic(40).merge(pd.DataFrame({"day": pd.date_range("2020-01-01", periods=3)}), "cross")
    table.insert(0, "visit_id", range(len(table)))
    return table


@pytest.mark.parametrize("name", ["patient_id", "Patient No", "NHS number", "id_paciente"])
def test_the_patient_is_preferred_to_the_visit(name):
    bench = widgets.Workbench(visits().rename(columns={"patient": name}), outcome="éxito")
    assert bench.by == name and "name" in bench.leave_out and len(bench.data.frame) == 40
    assert "'day' differs between a patient's rows" in bench.message
    bench.by = "visit_id"
    assert f"{name!r} repeats" in bench.message
    with pytest.raises(ValueError, match="nothing to report"):
        bench.report()


def test_a_column_that_is_filled_in_after_the_window_is_no_variable():
    long = clinic(40).merge(pd.DataFrame({"hour": [1, 30], "lab": "K", "result": [4, 9]}), "cross")
    long["ward"] = long["éxito"].where(long["hour"] == 30)
    options = {"outcome": "éxito", "test": "lab", "value": "result", "time": "hour"}
    data = widgets.Workbench(long, **options).data
    assert "ward" not in data.X and "a patient's rows: ward" in data.description
    assert "No result lies" in widgets.Workbench(long[1::2], **options).message
    assert "'patient' repeats" in widgets.Workbench(long, **options, by=None).message


def test_a_new_outcome_or_file_starts_afresh(bench, tmp_path):
    table = clinic().assign(died=1 * (np.arange(150) < 30)).eval("home = 1 - died")
    table.to_csv(tmp_path / "other.csv", index=False)
    bench.shown.selected = bench.data.X["edad"] > 40
    bench.only_selected = True
    bench.update(path=str(tmp_path / "other.csv"), outcome="home")
    assert (bench.positive, bench.only_selected, len(bench.data.frame)) == (1, False, 150)
    bench.positive = 0
    bench.outcome = "died"
    assert bench.positive == 1


def test_the_cohort_table_gives_no_lone_patient_away():
    table = pd.DataFrame({"died": [1] * 6 + [0] * 54, "hiv": ["yes"] + ["no"] * 59})
    table["sex"], table["ward"] = [*"FMMMMM", *"FM" * 27], [*"aaaaaa", *"ab" * 27]
    assert report._cohort(studies.prepare(table, "died")).to_numpy().tolist() == [
        ["–", "–", "–"],
        ["M: 53.3%", "–", "–"],
        ["a: 55.0%", "a: 50.0%", "a: 100.0%"],
    ]
