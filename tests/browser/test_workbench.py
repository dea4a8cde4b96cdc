"""All five steps of the workbench, with real clicks, typing and uploads."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab, write
from tests.studies.test_study import visits
from tests.widgets.test_workbench import SCRIPT, clinic
from toolkit import evaluation, io

pytestmark = pytest.mark.needs("browser")

START = "from toolkit import widgets\nbench = widgets.Workbench()\nbench"
SLOW = {"timeout": 90_000}


class Bench:
    """The workbench on the page."""

    def __init__(self, lab, folder):
        self.lab = lab
        self.folder = folder
        self.root = lab.page.locator(".toolkit-workbench")

    def click(self, label):
        self.root.get_by_role("button", name=label, exact=True).click()

    def control(self, label):
        return self.root.get_by_label(label, exact=True)

    def choose(self, label, entry):
        self.control(label).select_option(label=entry)

    def type(self, label, text):
        self.control(label).fill(text)
        self.control(label).press("Enter")

    def upload(self, label, path):
        with self.lab.page.expect_file_chooser() as chooser:
            self.click(label)
        chooser.value.set_files(path)

    def shows(self, words):
        expect(self.root).to_contain_text(words, use_inner_text=True, **SLOW)


@pytest.fixture(scope="module")
def lab_and_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workbench")
    write(folder / "study.ipynb", START)
    with jupyterlab(folder, height=1400) as lab:
        lab.open("study.ipynb")
        yield lab, folder


@pytest.fixture
def bench(lab_and_folder):
    lab, folder = lab_and_folder
    lab.show(START)
    return Bench(lab, folder)


def test_from_a_csv_file_to_the_report_and_a_saved_model(bench, tmp_path):
    page, table, alerts = bench.lab.page, clinic(), []
    page.context.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.accept()))
    X, y = table.iloc[:, 2:5], table["éxito"]
    text = table.assign(days=np.arange(150) % 9).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "clinic.csv").write_bytes(f"Clínica simulada\n{text}".encode("cp1252"))
    large = pd.DataFrame({"n": range(120_000), "text": "x" * 100})
    large.to_csv(tmp_path / "large.csv", index=False)

    # 1. An upload over JupyterLab's 10 MB arrives whole, and the next one replaces it.
    bench.upload("Upload", tmp_path / "large.csv")
    bench.shows("120,000 rows")
    assert (bench.folder / "uploads/large.csv").stat().st_size > 12_000_000
    bench.upload("Upload", tmp_path / "clinic.csv")
    bench.shows("Secret 5")
    expect(page.locator(".toolkit-twin")).to_be_hidden()

    # 2. Columns
    bench.click("Go on to 2 Columns")
    bench.choose("Outcome", "éxito")
    bench.shows("150 patients, 4 predictors")
    bench.control("Search").press_sequentially("day")
    bench.shows("1 to 1 of 1")
    bench.choose("Role of days", "left out")
    bench.shows("150 patients, 3 predictors")

    # 3. A selection by a click goes with the user to the next view.
    bench.click("3 Explore")
    bench.click("Table 1")
    bench.shows(f"{table['edad'].median():g}")
    bench.click("Trees and rules")
    chart = bench.root.locator(".toolkit-sheet:visible")
    expect(chart).to_contain_text(SCRIPT, **SLOW)
    chart.press("ArrowDown")
    chart.press("Enter")
    bench.shows("in “Trees and rules”")
    n_selected = bench.lab.ask("len(bench.shown.patients)")
    bench.click("Profile")
    bench.shows(f"Selected: {n_selected} of 150")

    # 4. Model
    bench.click("4 Model")
    for title in ("Points score", "Risk tree", "Random forest"):
        bench.control(title).click()
        expect(bench.control(title)).not_to_be_checked()
    bench.click("Compare the models")
    auc = evaluation.evaluate(evaluation.logistic_regression(), X, y).metrics.loc["auc"]
    auc = "{:.3f} ({:.3f} to {:.3f})".format(*auc)
    bench.shows(auc)

    # 5. A double click writes one report, which its link opens.
    bench.click("5 Use")
    bench.root.get_by_role("button", name="Write the report").dblclick()
    with page.expect_popup(**SLOW) as popup:
        bench.root.get_by_role("link", name="report-1.html").click()
    for words in (auc, SCRIPT):
        expect(popup.value.locator("body")).to_contain_text(words)
    assert popup.value.evaluate("[...document.images].every(image => image.naturalWidth)")
    popup.value.close()
    assert len(list(bench.folder.glob("report-*"))) == 1 and alerts == []
    bench.choose("Model to use", "Logistic regression")
    bench.shows("Logistic regression for the risk")
    bench.click("Save the model")
    bench.shows("model-1.json")

    # In a later notebook, the saved model scores new patients, and one by hand.
    table[:20].drop(columns="éxito").to_csv(tmp_path / "new.csv", index=False)
    expected = evaluation.logistic_regression().fit(X, y).predict_proba(X[:20])[:, 0]
    bench.lab.show(START)
    bench.click("5 Use")
    bench.choose("Saved model", "model-1.json")
    bench.upload("Upload new patients", tmp_path / "new.csv")
    bench.click("Save them as CSV")
    with page.expect_download() as download:
        bench.root.get_by_role("link", name="predictions-1.csv").click()
    saved = io.read_table(download.value.path())
    assert saved["patient"].tolist() == table["patient"][:20].tolist()
    np.testing.assert_allclose(saved["risk"], expected)
    bench.control("Enter one patient by hand").click()
    bench.type("edad", str(X.iloc[0, 0]))
    bench.type(SCRIPT, str(X.iloc[0, 1]))
    bench.choose("sexo", X.iloc[0, 2])
    metrics = bench.root.locator(".toolkit-metrics:visible")
    expect(metrics).to_contain_text(f"{expected[0]:.0%}")
    assert bench.lab.outside == []


def test_from_an_excel_file_with_several_rows_per_patient(bench, tmp_path):
    table = visits(200)
    with pd.ExcelWriter(tmp_path / "ward.xlsx") as workbook:
        table[:9].to_excel(workbook, sheet_name="Pilot", index=False)
        table.to_excel(workbook, sheet_name="Visits", index=False)
    visits(12, seed=1).drop(columns="died").to_excel(bench.folder / "new.xlsx", index=False)

    bench.type("Or type its path", "nowhere.csv")
    bench.shows("There is no file “nowhere.csv”")
    bench.upload("Upload", tmp_path / "ward.xlsx")
    bench.click("Sheet “Visits”")
    bench.shows(f"{len(table)} rows")
    bench.control("2 Columns").press("Enter")
    bench.choose("Role of died", "outcome")
    bench.shows("200 patients")
    expect(bench.control("Codes for unknown in age")).to_have_value("999")
    bench.choose("Combine them as", "The mean")
    bench.choose("Time of each row", "hour")
    bench.type("Known until", "6")
    bench.choose("Role of unit", "site")
    bench.shows("200 patients, 5 predictors")
    early = table[table["hour"] <= 6].groupby("patient")["pulse"].mean()
    assert bench.lab.ask("bench.data.X['pulse'].dropna().to_dict()") == early.to_dict()

    bench.click("3 Explore")
    bench.click("Missing values")
    bench.shows("Values are missing in 3 of 5 variables")
    bench.click("Trees and rules")
    bench.click("Send this model to step 4")
    for title in ("Additive model", "Risk tree", "C4.5 tree", "Random forest"):
        bench.control(title).click()
    bench.choose("Hold out", "Each site in turn")
    expect(bench.control("Column of sites")).to_have_value("unit")
    bench.click("Compare the models")
    bench.shows("with each site held out in turn")

    bench.click("5 Use")
    bench.shows("Points score for the risk that 'died' is 1")
    bench.choose("File of new patients", "new.xlsx")
    bench.click("Save them for Excel")
    bench.shows("predictions-1.xlsx")
    names = {}
    code = bench.lab.ask("bench.code")
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning, match="window"):
        patch.chdir(bench.folder)
        exec(code, names)
    saved = io.read_table(bench.folder / "predictions-1.xlsx").set_index("patient")
    np.testing.assert_allclose(saved["risk"], names["predictions"]["risk"])
    assert len(saved) == 12 and "Tuned tree" in names["view"].evaluations
