import re

import numpy as np
import pandas as pd
import pytest

from toolkit import charts, datasets, io, regression, survival

ICU = datasets.make_icu(600)
FEW = ICU.X[["age", "gcs", "shock", "admission_type"]]
ADDITIVE = regression.AdditiveClassifier().fit(FEW, ICU.y)


def rows_with(chart, field):
    tables = chart.to_dict()["datasets"].values()
    return pd.DataFrame([row for rows in tables for row in rows if field in row])


def words(chart):
    return " ".join(re.findall(r">([^<>]+)</t", charts.to_svg(chart)))


def test_the_curves_are_the_models_effects_also_after_loading(tmp_path):
    io.save_model(ADDITIVE, tmp_path / "model.json")
    chart = charts.effect_curves(io.load_model(tmp_path / "model.json"), ICU.dictionary)
    drawn = rows_with(chart, "effect")
    for field in ("effect", "low", "high"):
        np.testing.assert_allclose(np.sort(drawn[field]), np.sort(ADDITIVE.effects_[field]))
    assert "Age (years)" in words(chart) and "Simulated" in words(chart)
    assert "1 of the model's 4 variables" in words(charts.effect_curves(ADDITIVE, most=1))
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        charts.effect_curves(ADDITIVE, variables=["Age"])


def test_awkward_names_dates_and_many_levels_are_drawn():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Na+ [mmol.L]": FEW["age"],
            7: pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, 600), "D"),
            "<b>": random.choice(list("abcdefghijklmnopqrst"), 600),
            "flag": np.where(FEW["shock"], 1.0, np.nan),
        }
    )
    model = regression.AdditiveRegressor().fit(table, ICU.frame["icu_days"])
    text = words(charts.effect_curves(model))
    for expected in ["Na+ [mmol.L]", "7 (year)", "12 most common of 20", "flag: missing"]:
        assert expected in text
    assert "logarithm of the outcome" in words(charts.contributions(model, table[:1]))


def test_a_patients_bars_add_up_to_the_prediction():
    bars = rows_with(charts.contributions(ADDITIVE, FEW.iloc[0], most=2), "size")
    risk = ADDITIVE.predict_proba(FEW[:1])[0, 0]
    assert ADDITIVE.intercept_ + bars["size"].sum() == pytest.approx(np.log(risk / (1 - risk)))
    assert bars["title"].iloc[-1] == "2 other variables"
    score = regression.PointsClassifier().fit(FEW, ICU.y)
    bars = rows_with(charts.contributions(score, FEW.iloc[0]), "size")
    assert bars["size"].sum() == score.points(FEW[:1]).item()


def test_the_forest_plot_serves_odds_ratios_and_cox():
    odds = regression.odds_ratios(FEW, ICU.y, units={"age": 10})
    hazards = survival.cox(FEW, ICU.frame["icu_days"], ICU.y == "died")
    for result, columns in [(odds, ["value", "crude"]), (hazards, ["ratio"])]:
        chart = getattr(charts, result._chart)(result, ICU.dictionary)
        expected = np.sort(result.table[columns].to_numpy().ravel())
        np.testing.assert_allclose(np.sort(rows_with(chart, "low")["ratio"]), expected)
        assert "Age (years)" in words(chart) and "Simulated" in words(chart)


@pytest.mark.filterwarnings("ignore::toolkit.DataWarning")
def test_a_separated_term_is_listed_with_no_mark():
    table = FEW[["age"]].assign(rare=(ICU.y == "died") & (FEW["age"] > 85))
    chart = charts.forest_plot(regression.odds_ratios(table, ICU.y))
    assert "no estimate" in words(chart) and set(rows_with(chart, "low")["title"]) == {"age"}
