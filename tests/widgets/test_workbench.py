"""The workbench, its code and its report."""

import re
import threading
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from toolkit import datasets, evaluation, io, regression, report, studies, widgets
from toolkit.charts.gateway import quick_spec
from toolkit.runtime.progress import Progress
from toolkit.studies import study_columns
from toolkit.widgets.workbench import messages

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


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", sep=";", decimal=",", index=False)
    return widgets.Workbench(tmp_path / "clinic.csv", outcome="éxito", models=["tree"])


def rerun(bench, name="view"):
    """Run the code with nothing defined, unless the workbench was given a DataFrame."""
    names = {} if bench.path else {"table": bench.table}
    exec(bench.code, names)
    return names[name]


def page_with(bench, label):
    (page,) = [page for page in bench._pages if label in page.form.actions]
    return page


def press(bench, label, *value):
    """Send what the browser sends for a click or, with a value, for a choice."""
    message = {"action": label} | ({"value": value[0]} if value else {})
    page_with(bench, label)._hear(None, message, [])


def upload(bench, name, content, label="Upload", size=None, n_parts=None):
    page = page_with(bench, label)
    size = size or len(content)
    for start in range(0, len(content), 1000)[:n_parts]:
        part = {"action": label, "id": 1, "name": name, "size": size, "start": start}
        message = {"upload": part | {"failed": False}, "ticket": 0}
        page._hear(None, message, [content[start : start + 1000]])


def on_screen(bench):
    return unescape(re.sub("<[^>]*>", " ", "".join(page.html for page in bench._pages)))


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
    assert "has 2 to 20 classes" in bench.message
    with pytest.raises(ValueError, match="Did you mean 'sexo'"):
        bench.update(outcome="éxito", leave_out=["sexo_"])
    with pytest.raises(AttributeError, match="Did you mean 'outcome'"):
        bench.outcom = "éxito"
    assert bench.outcome == "edad"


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


def test_after_cancel_the_same_button_works(bench, monkeypatch):
    started = threading.Event()

    def endless(*_, **__):
        with Progress("Counting", 4) as progress:
            while True:
                started.set()
                progress.advance(0)

    bench.step = "model"
    with monkeypatch.context() as patch:
        patch.setattr("toolkit.widgets.display.PATIENCE", 0)
        patch.setattr("toolkit.studies.study.validate", endless)
        press(bench, "Compare the models")
        assert started.wait(30)
        bench._background.children[1].click()
        bench._background.wait()
    assert "Cancelled" in bench.message and bench.outcome == "éxito"
    press(bench, "Compare the models")
    assert not bench.message and "AUC on held-out patients" in on_screen(bench)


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
    with pytest.raises(ValueError, match="repeats"):
        bench.report()


def test_a_column_that_is_filled_in_after_the_window_is_no_variable():
    long = clinic(40).merge(pd.DataFrame({"hour": [1, 30], "lab": "K", "result": [4, 9]}), "cross")
    long["ward"] = long["éxito"].where(long["hour"] == 30)
    options = {"outcome": "éxito", "test": "lab", "value": "result", "time": "hour"}
    data = widgets.Workbench(long, **options).data
    assert "ward" not in data.X and "a patient's rows: ward" in data.description
    assert "No result lies" in widgets.Workbench(long[1::2], **options).message
    bench = widgets.Workbench(long, **options, step="columns")
    press(bench, "Role of patient", "left out")
    assert "both trained and tested on" in bench.message and bench.by == "patient"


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


# The file on screen is the file that is analysed


def test_a_second_file_inherits_nothing_and_a_refused_one_leaves_nothing():
    Path("a.csv").write_text("Title;of it;\n" + "id;dose;died\n" + "x;1.021;0\ny;2.500;1\n" * 6)
    Path("b.csv").write_text("id,dose,died\n" + "".join(f"p{k},1.021,{k % 2}\n" for k in range(12)))
    Path("empty.csv").write_text("")
    bench = widgets.Workbench("a.csv", header_line="2")
    assert bench.table is None and "Which is right?" in on_screen(bench)
    press(bench, "A comma marks decimals: 1,021 is just over one")
    assert bench.table["dose"][0] == 1021
    bench.update(outcome="died", categories=["dose"], by=False, step="data")

    press(bench, "File", "b.csv")
    assert bench.table["dose"].tolist() == [1.021] * 12 and bench.study.settings == {}
    bench.update(outcome="died", step="data")
    press(bench, "File", "empty.csv")
    assert "empty" in bench.message and bench.table is bench.shown is None
    assert "patients" not in on_screen(bench) and bench.code == "" and not bench._views.children


def test_a_corrected_file_is_read_again_and_keeps_its_choices(bench):
    bench.update(leave_out=["sexo"], categories=["edad"], view="models")
    clinic(100).drop(columns="edad").to_csv(bench.path, index=False)
    assert len(bench.data.frame) == 100 and "read again" in bench.message
    assert bench.data.X.columns.tolist() == [SCRIPT] and "AUC on" not in on_screen(bench)


def test_uploads_are_kept_apart_and_their_code_runs():
    a, b = (clinic(n).to_csv(index=False).encode() for n in (60, 70))
    bench = widgets.Workbench()
    for name, content, path, n in [
        ("a.csv", a, "uploads/a.csv", 60),
        ("../b.csv", b, "uploads/_b.csv", 70),
        ("a.csv", a, "uploads/a.csv", 60),
        ("a.csv", b, "uploads/a-2.csv", 70),
    ]:
        upload(bench, name, content)
        assert (bench.path, len(bench.table)) == (path, n)
    bench.update(outcome="éxito", models=["tree"], view="models")
    assert rerun(bench).figures.equals(bench.shown.figures)

    bench.step = "data"
    upload(bench, "cut.csv", a, n_parts=1)
    assert bench.table is None and "Uploading cut.csv" in bench.message
    upload(bench, "huge.csv", a, size=600_000_000)
    assert bench.table is None and "the limit is 500.0 MB" in bench.message
    assert len(list(Path("uploads").iterdir())) == 3


def test_the_code_of_a_dataframe_runs_alone_once_a_copy_is_saved():
    bench = widgets.Workbench(clinic(), outcome="éxito", view="missing")
    press(bench, "Save a copy of the table for it")
    exec(bench.code, names := {})
    assert names["data"].frame.equals(bench.data.frame)


# Columns


def test_a_change_to_one_column_changes_no_other():
    table = clinic().assign(seen=pd.date_range("2020-01-01", periods=150))
    table.loc[:9, "edad"] = 999
    bench = widgets.Workbench(table, outcome="éxito", step="columns")
    press(bench, "Role of sexo", "left out")
    assert bench.data.X.columns.tolist() == ["edad", SCRIPT]
    assert bench.data.X["edad"].isna().sum() == 10 and "7%" in on_screen(bench)
    press(bench, "Codes for unknown in edad", "")
    assert bench.data.X["edad"].max() == 999
    press(bench, "Codes for unknown in edad", "none")
    assert "numbers too" in bench.message and bench.unknown == {"edad": []}
    press(bench, "Kind of edad", "category")
    press(bench, "Role of seen", "predictor")
    assert bench.data.X.dtypes.map(lambda dtype: dtype.kind).tolist() == ["O", "f", "M"]
    assert "<script>" not in "".join(page.html for page in bench._pages)


def test_many_columns_are_searched_and_left_out_together():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 40))).add_prefix("gene ")
    bench = widgets.Workbench(clinic().join(noise), outcome="éxito", step="columns")
    assert "1 to 15 of 46" in on_screen(bench)
    press(bench, "Search", "GENE 3")
    press(bench, "Leave out these 11")
    assert bench.data.X.shape[1] == 32
    press(bench, "Search", "left out")
    press(bench, "Put back these 11")
    assert bench.data.X.shape[1] == 43 and "name" not in bench.data.X


# One selection


def test_every_view_gets_the_selection_that_the_last_one_showed(bench):
    shown = bench.shown.selected
    bench.view = "map"
    assert len(shown) and bench.shown.selected.equals(shown) and bench.patients.index.equals(shown)
    bench.view = "trees"
    for node in (1, 2):
        bench.shown.selected = node
        in_node = bench.shown.patients.index
        assert f"Selected: {len(in_node)} patients" in on_screen(bench)
    bench.view = "profile"
    assert bench.shown.selected.equals(in_node)
    bench.shown.selected = bench.data.X["edad"] > 50
    bench.view = "trees"
    assert bench.shown.selected is None and (bench.patients["edad"] > 50).all()
    press(bench, "Clear")
    bench.view = "map"
    assert bench.shown.selected.empty


def test_a_large_cohort_is_explored_on_a_stated_sample(bench):
    bench.update(most_patients=100, view="map")
    assert "random sample of 100 of the 150 patients" in on_screen(bench)
    assert quick_spec(rerun(bench).chart) == quick_spec(bench.shown.chart)


# Models, and their use


@pytest.mark.parametrize(("view", "name"), [("trees", "Tuned tree"), ("wowa", "Tuned WOWA")])
def test_a_tuned_model_is_sent_to_the_comparison(bench, view, name):
    bench.view = view
    moves = {"variables": "chosen", "chosen": ["edad"]} if view == "trees" else {"orness": 0.8}
    bench.shown.update(**moves)
    press(bench, "Send this model to step 4")
    press(bench, "Compare the models")
    assert name in bench.shown.evaluations and "optimistic" in on_screen(bench)
    assert rerun(bench).figures.equals(bench.shown.figures)
    bench.use = name
    assert len(io.load_model(bench.save_model()).predict(clinic(5))) == 5
    bench.leave_out = ["edad"]
    assert bench.models == ("tree",) and not bench.message


def test_new_patients_are_scored_now_and_in_a_later_notebook(bench):
    new = clinic(30).drop(columns="éxito")
    new.to_csv("new.csv", index=False)
    X, y = clinic().iloc[:, 2:5], clinic()["éxito"]
    expected = evaluation.logistic_regression().fit(X, y).predict_proba(new[X.columns])[:, 0]
    bench.use = "logistic"
    for label in ["Write the report", "Save the model"] * 2:
        press(bench, label)
    assert sorted(path.name for path in Path().glob("*-?.*")) == ["model-1.json", "report-1.html"]

    later = widgets.Workbench("model-1.json")
    for each in (bench, later):
        press(each, "File of new patients", "new.csv")
        np.testing.assert_allclose(rerun(each, "predictions")["risk"], expected)
        np.testing.assert_allclose(each.predict("new.csv")["risk"], expected)
    press(later, "Save them for Excel")
    saved = io.read_table("predictions-1.xlsx")
    assert saved["patient"].tolist() == new["patient"].tolist()
    np.testing.assert_allclose(saved["risk"], expected)

    press(later, "Enter one patient by hand", True)
    later.form.answers = new.loc[0, X.columns]
    assert rerun(later, "form").summary().metrics[0].value == pytest.approx(expected[0])

    new.assign(edad=new["edad"] * 365).to_csv("new.csv", index=False)
    press(later, "Save them as CSV")
    assert "changed its unit" in later.message and not Path("predictions-1.csv").exists()
    press(later, messages.ACCEPT_VALUES, True)
    assert len(rerun(later, "predictions")) == 30


def test_the_outcome_may_be_a_number():
    bench = widgets.Workbench(clinic().drop(columns="éxito"), outcome="edad")
    for view in ("table_one", "missing", "profile", "trees", "map", "clusters", "models"):
        bench.view = view
        assert not bench.message and bench.positive is None
    assert "Mean absolute error on held-out" in on_screen(bench)
    bench.use = "additive"
    X, y = bench.data.X, bench.data.y
    expected = regression.AdditiveRegressor().fit(X, y).predict(X)
    np.testing.assert_allclose(bench.predict(clinic())["predicted"], expected)
    assert "The final model: Additive model" in bench.report() and not bench.message


def test_the_report_shows_the_model_in_use(bench):
    bench.use = "logistic"
    assert "The final model: Logistic regression" in bench.write_report().read_text("utf-8")
    bench.use = "tree"
    assert "report-1.html" not in on_screen(bench)
    assert "The final model: C4.5 tree" in bench.write_report().read_text("utf-8")


# Messages


def findings():
    """Three classes, of which a patient may have any two."""
    table = visits().drop(columns=["visit_id", "éxito"])
    return table.assign(result=np.resize(["benign", "no callback", "malignant", "benign"], 120))


def test_ticking_the_box_that_a_message_names_settles_it():
    bench = widgets.Workbench(findings(), outcome="result", positive="malignant", step="columns")
    assert messages.ANY_ROW in bench.message
    press(bench, messages.ANY_ROW, True)
    assert messages.ANY_ROW not in bench.message
    assert set(bench.data.y) == {"malignant", "not malignant"}


def test_no_message_shows_python_and_each_names_a_control_that_exists():
    Path("ragged.csv").write_text("a,b\n1,2\n3,4,5\n" + "1,2\n" * 9)
    Path("dates.csv").write_text("seen,b\n01.02.2020,1\n03.04.2020,2\n")
    Path("broken.json").write_text("{")
    dated = {"outcome": "éxito", "time": "day", "step": "columns"}
    benches = [widgets.Workbench(path) for path in ["no.csv", ".", "ragged.csv", "dates.csv"]]
    benches += [
        widgets.Workbench(visits(), **dated),
        widgets.Workbench(visits(), **dated, since="edad"),
        widgets.Workbench(visits(), **dated, test="sexo"),
        widgets.Workbench(visits(), **dated | {"time": "sexo"}),
        widgets.Workbench(visits(), outcome="éxito", time="edad", until=1, step="columns"),
        widgets.Workbench(findings(), outcome="result", step="columns"),
        widgets.Workbench(clinic().assign(x=np.inf), outcome="éxito", view="models"),
        widgets.Workbench(clinic(), outcome="éxito", validation="sites", view="models"),
        widgets.Workbench(clinic(), outcome="éxito", validation="period", view="models"),
        widgets.Workbench(clinic()[["name", "éxito"]], outcome="éxito", step="columns"),
        widgets.Workbench(step="use"),
    ]
    press(benches[-1], "Saved model", "broken.json")
    for bench in benches:
        assert bench.message and not re.search(r"\w=|Errno|`|pd\.|np\.|io\.", bench.message)
        for label in set(re.findall("“([A-Z].*?)”", bench.message)):
            assert label in on_screen(bench) or label == "Outcome", bench.message
    press(benches[3], "Month first, as in 12.31.1999")
    assert benches[3].table["seen"][1] == pd.Timestamp("2020-03-04")


def hospitals():
    """Simulated patients of three large sites and a tiny one, with an existing score."""
    random = np.random.default_rng(1)
    table = pd.DataFrame({"patient": [f"PAT{k:04}" for k in range(307)]})
    table["site"] = ["north"] * 120 + ["south"] * 100 + ["east"] * 80 + ["tiny"] * 7
    table["age"] = random.integers(20, 90, 307)
    table["sbp"] = random.integers(80, 190, 307)
    table["smoker"] = random.integers(0, 2, 307)
    table["year"] = random.integers(2018, 2024, 307)
    table["score"] = table["age"] // 10 + random.integers(0, 3, 307)
    table["died"] = 1 * (table["age"] / 20 + random.normal(size=307) > 3.2)
    table.loc[300:, "died"] = [1, 1, 0, 0, 0, 0, 0]
    table.loc[::30, "age"] = 999
    return table


def test_a_subgroup_is_stated_by_its_rule_in_the_report_and_by_the_saved_model():
    Path("uploads").mkdir()
    hospitals().to_csv("uploads/export.csv", index=False)
    bench = widgets.Workbench("uploads/export.csv", outcome="died", models=["tree"])
    profile = bench.shown
    profile.variable = "site"
    profile._clicked("select", [profile._bins()[1].index("north")])
    profile.update(variable="year", combine="narrow")
    profile._clicked("select", [0, 1, 2])
    bench.only_selected = True
    rule = "(site is north) and (year is 2018 or 2019 or 2020)"
    assert len(bench.data.frame) == len(hospitals().query("site == 'north' and year <= 2020"))
    page = unescape(bench.report())
    summary = page[: page.index("<h2>Cohort")]
    assert rule in summary and "so this cohort is too small" in summary
    assert f"fitted only on the subgroup ({rule})" in page and "PAT0" not in page
    assert "'uploads/export.csv'" in page and "# First set `selected`" in page

    path = bench.save_model()
    model = io.load_model(path)
    assert rule in repr(model) and "PAT0" not in path.read_text()
    assert rule in widgets.Questionnaire(model).summary().caption
    with pytest.warns(UserWarning, match="only on a subgroup"):
        model.predict(hospitals()[:3])
    assert "no rule" in bench.study.change(cohort=["PAT0001"]).subgroup


def test_a_branch_of_a_tree_gives_its_conditions_as_the_rule():
    bench = widgets.Workbench(hospitals(), outcome="died", view="trees")
    nodes = bench.shown.model.nodes()
    bench.shown.selected = nodes.index[1]
    bench.only_selected = True
    assert bench.study.subgroup.startswith(nodes["condition"].iloc[1])


def test_sites_and_an_existing_score_are_shown_and_small_sites_are_withheld_from_the_report():
    bench = widgets.Workbench(hospitals(), outcome="died", models=["tree"], step="columns")
    study = study_columns.with_role(bench.study, ["site"], "site")
    assert study.validation == "sites"
    assert study_columns.with_role(study, ["site"], "predictor").validation == "folds"
    bench.update(site="site", validation="sites", step="model")
    press(bench, "Existing score", "score")
    press(bench, "Compare the models")
    assert "score" not in bench.data.X
    expected = roc_auc_score(hospitals()["died"], hospitals()["score"])
    assert bench.shown.figures.at[("score", "auc"), "value"] == pytest.approx(expected)
    assert "AUC by site" in on_screen(bench) and bench.chart().title.text == "Results at 4 sites"

    page = bench.report()
    by_site = page[page.index("By site: ") : page.index("Calibration and net benefit")]
    rows = re.findall(r"<tr><td[^>]*>(\w+)</td>(.*)</tr>", by_site)
    assert {site for site, values in rows if " to " in values} >= {"north", "south"}
    # East is withheld too, or the tiny site's two deaths would follow from the total.
    assert {site for site, values in rows if " to " in values}.isdisjoint({"tiny", "east"})


def test_a_file_and_the_form_read_codes_and_text_alike():
    model = studies.Study(hospitals(), outcome="died", leave_out=["site", "score"]).fit("logistic")
    new = hospitals()[1:21].assign(smoker=["yes", "No"] * 10)
    new.loc[[1, 2], "sbp"] = 999, -99
    with pytest.warns(UserWarning, match="'sbp' has -99, 999 in 2 rows"):
        prepared = model.prepare(new)
    assert prepared["sbp"].isna().tolist() == [True] * 2 + [False] * 18
    assert prepared["smoker"].tolist() == [1, 0] * 10
    with evaluation.allow_changed_columns("sbp"):
        assert model.prepare(new)["sbp"].iloc[0] == 999

    form = widgets.Questionnaire(model, {"age": 999, "sbp": "<90,5"})
    assert "code for unknown" in form.message
    patient = hospitals()[:1].assign(age=999, sbp=90.5, smoker=np.nan, year=np.nan)
    risk = model.predict(patient)["risk"].item()
    assert form._summary.metrics[0].value == pytest.approx(risk)
    assert "Usually 2018 to 2023" in [control.tooltip for control in form._controls.values()]
    form.answers = {"sbp": "high"}
    assert form._summary_view.layout.display == form._view.layout.display == "none"
    form.answers = {"sbp": 120}
    assert form._summary_view.layout.display is None


def test_the_report_repeats_the_warnings_of_reading_the_file():
    table = hospitals()
    table.loc[:3, "site"] = "North"
    table["name"] = ["Secret A", "Secret A", "SECRET A", *(f"Secret {k}" for k in range(304))]
    table["name"] = table["name"].mask(table.index == 1, "Secret B")
    table.to_csv("a.csv", index=False)
    page = unescape(widgets.Workbench("a.csv", outcome="died", models=["tree"]).report())
    assert re.search("were merged: .* in 'site'", page) and "Secret" not in page
