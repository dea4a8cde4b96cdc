import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from toolkit import charts, evaluation, regression, report, studies, trees
from toolkit.report import markup
from toolkit.report.models import in_a_sentence


def clinic(n=300):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "patient_id": [f"ID{7000 + k}" for k in range(n)],
            "name": [f"Secret {k}" for k in range(n)],
            "age": random.integers(30, 90, n),
            "diabetes": random.integers(0, 2, n),
            "ward": ["Zebra"] * 2 + list(random.choice(["east", "<west>"], n - 2)),
            "centre": ["Tiny"] * 3 + list(random.choice(["north", "south", "coast"], n - 3)),
        }
    )
    log_odds = (table["age"] - 70) / 10 + table["diabetes"] - 1
    table["days"] = random.lognormal(1 + table["age"] / 100)
    table["died"] = np.where(random.random(n) < expit(log_odds), "yes", "no")
    table.loc[20:26, "died"] = None
    table.attrs["labels"] = {"age": "Age (years)"}
    return table


DATA = studies.prepare(clinic(), "died", "patient_id", leave_out=["days"])


@pytest.fixture(autouse=True)
def drawn(monkeypatch, request):
    """Put each chart's data and words in the page in place of its picture, to be searched."""
    if "real_pictures" not in request.node.name:

        def images(*charts):
            return "".join(
                f"<!--{chart.to_json(validate=False, indent=None)}-->" for chart in charts
            )

        monkeypatch.setattr(markup, "images", images)


def tables(page):
    """Read each table back, by the heading of its first column."""
    found = {}
    for table in re.findall("<table.*?</table>", page, re.S):
        head, *rows = (
            [unescape(cell).strip() for cell in re.findall("<t[hd] [^>]*>(.*?)</t", row)]
            for row in re.findall("<tr>.*?</tr>", table)
        )
        found.setdefault(head[0], pd.DataFrame(rows, columns=head).set_index(head[0]))
    return found


def test_a_multicentre_report_has_every_part_and_no_patient():
    data = DATA.among(DATA.X["age"] >= 35, "aged 35 or over")
    validation = studies.validate(data.X, data.y, sites="centre", rivals={"Age": data.X["age"]})
    page = report.html(data, validation)
    assert re.findall("<h2>(.*)</h2>", page) == [
        "Summary",
        "Cohort",
        "Table 1. Characteristics of the patients",
        "Methods",
        "Results",
        "The final model: Additive model",
        "Software",
    ]
    auc = "{:.3f} ({:.3f} to {:.3f})".format(*validation.figures.loc["Additive model", "auc"])
    assert auc in page[: page.index("<h2>Cohort")] and "Against Age" in page
    found = tables(page)
    assert found["Model"].at["Additive model", "AUC"] == auc
    assert found["Step"]["Patients left out"].to_dict() == {
        "In the table": "0",
        "No outcome": "7",
        "Not in the subgroup (aged 35 or over)": str((DATA.X["age"] < 35).sum()),
    }
    n = data.X["diabetes"].sum()
    assert found["Variable"].iloc[:, 0]["diabetes: yes"] == f"{n} ({n / len(data.X):.1%})"
    assert found["Site"].index.tolist() == ["coast", "north", "south", "All sites"]
    assert "Events" not in found["Site"] and "Age (years)" in found["Variable"].index
    assert "Columns left out: days" in page and "&#x27;name&#x27; was left out" in page
    text = re.sub("<!--.*?-->", "", page)
    assert not re.search(r"Secret|ID7\d{3}|Zebra|Tiny", page)
    assert not re.search(r"Pipeline\(|Classifier\(|<west>|\bnan\b|\de[+-]\d|[Cc]lick", text)


def test_the_printed_odds_ratios_give_the_models_own_risk():
    X = DATA.X[["age", "diabetes", "ward"]]
    forest = {"forest": trees.ForestClassifier(5)}
    for positive, sign in [("yes", 1), ("no", 0)]:
        validation = studies.validate(X, DATA.y, None, positive, models=forest, n_repeats=1)
        terms = tables(report.html(DATA, validation))["Term"]["Coefficient"].astype(float)
        patient = pd.DataFrame({"age": [80], "diabetes": [1], "ward": ["east"]})
        log_odds = terms["Intercept"] + terms["ward = east"]
        for name, title in [("age", "Age (years)"), ("diabetes", "diabetes")]:
            median = X[name].median()
            log_odds += terms[f"{title}, per unit above {median:g}"] * (
                patient.at[0, name] - median
            )
        risk = validation.final_model("Logistic regression").predict_proba(patient)[0, sign]
        assert expit(log_odds) == pytest.approx(risk, abs=1e-3)
        assert "ward = Zebra" not in terms


@pytest.mark.parametrize(
    "model, words",
    [
        (regression.PointsClassifier(3), "Points score for the risk of yes"),
        (trees.RiskTreeClassifier(4), "A tree with 4 leaves"),
        (trees.C45Classifier(prune=False, min_cases=1), "under 5 patients is withheld"),
        (trees.C45RulesClassifier(), "rules"),
        (make_pipeline(evaluation.DesignMatrix(), GaussianNB()), "cannot be read whole"),
    ],
)
def test_each_kind_of_final_model(model, words):
    validation = studies.validate(DATA.X, DATA.y, models={"mine": model}, n_repeats=1, n_splits=2)
    page = report.html(DATA, validation, final="mine")
    assert words in page[page.index("The final model: mine") :]


def test_a_long_tree_is_a_table_whose_leaves_hold_everyone():
    data = studies.prepare(clinic()[["age", "diabetes", "days"]], "days", False)
    model = trees.RegressionTree(max_depth=None, min_share=0.02)
    validation = studies.validate(data.X, data.y, models=model, n_repeats=1)
    branches = tables(report.html(data, validation))["Branch"]
    is_leaf = validation.final_model("RegressionTree").nodes()["leaf"].to_numpy()
    assert branches["Patients"].astype(int)[is_leaf].sum() == 300


def test_a_numeric_report_has_no_patients_own_outcome():
    table = clinic().assign(centre=np.arange(300) % 3 + 11)
    data = studies.prepare(table, "days", "patient_id", leave_out=["died"])
    validation = studies.validate(data.X, data.y, sites="centre")
    page = report.html(data, validation)
    found = tables(page)
    assert "a mean absolute error of" in page and "logarithm of the outcome" in page
    assert found["Predicted, median"]["Rows"].astype(int).sum() == 300
    assert found["Variable"].iloc[0, 0].startswith(f"{data.y.median():.4g} (")
    assert found["Variable"].iloc[:, 0]["12"] == "100 (33.3%)"  # a site's code is no measurement
    assert not any(str(value)[:9] in page for value in data.y)
    assert "ID7299" in report.html(data, validation, patients=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_warnings_come_right_after_the_summary():
    table = clinic().dropna().assign(later=lambda table: table["died"] == "yes")
    data = studies.prepare(table, "died", "patient_id")
    X = data.X.assign(later=data.y == "yes")
    validation = studies.validate(X[:200], data.y[:200], models=trees.ID3Classifier(), n_repeats=1)
    page = unescape(report.html(data, validation))
    top = page[: page.index("<h2>Cohort")]
    assert "'later' gives the outcome away" in top and "the models were given 200" in top


def test_methods_are_sentences():
    search = GridSearchCV(trees.C45Classifier(min_cases=10), {"confidence": [0.1, 0.25]})
    text = in_a_sentence(search)
    assert text.startswith("a grid search") and "C4.5 decision tree" in text
    assert "min_cases = 10" in text and "prune" not in text and "nan" not in text


def test_real_pictures_fit_the_page():
    validation = studies.validate(DATA.X, DATA.y, models=trees.RiskTreeClassifier(), n_repeats=1)
    rows = re.findall("<p>(<img.*?)</p>", report.html(DATA, validation))
    widths = [sum(map(int, re.findall(r' width="(\d+)"', row))) for row in rows]
    assert len(widths) == 4 and max(widths) <= markup.PAGE_WIDTH


def test_real_pictures_keep_their_order_and_no_text_is_taken_for_one():
    def ticks(title):
        plot = charts.Plot(title)
        return plot.finish(plot.data(pd.DataFrame({"x": [1]}), "x").mark_tick().encode(x="x:Q"))

    def write():
        rows = [markup.images(ticks(f"Row {number}")) for number in range(11)]
        return markup.paragraph(rows[0]) + "".join(rows[::-1])

    page = markup.with_pictures(write)
    assert re.findall(r'alt="Chart: Row (\d+)"', page) == [str(n) for n in range(10, -1, -1)]
    assert "<!--" not in page
