import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

from toolkit import charts, survival

# Freireich and others' leukaemia trial (Blood 21:699, 1963): weeks of remission, + if censored.
DRUG = "6 6 6 6+ 7 9+ 10 10+ 11+ 13 16 17+ 19+ 20+ 22 23 25+ 32+ 32+ 34+ 35+"
PLACEBO = "1 1 2 2 3 4 4 5 5 8 8 8 8 11 11 12 12 15 17 22 23"
WEEKS = pd.Series(f"{DRUG} {PLACEBO}".split())
TIME, EVENT = WEEKS.str.rstrip("+").astype(int), ~WEEKS.str.endswith("+")
ARM = pd.Series(["drug"] * 21 + ["placebo"] * 21, name="arm")


def test_the_textbook_curve_and_log_rank_test():
    result = survival.kaplan_meier(TIME, EVENT, ARM)
    drug = result.curves.query("group == 'drug'").set_index("time")
    assert drug.loc[[6, 10, 23], "survival"].tolist() == pytest.approx(
        [0.857, 0.753, 0.448], abs=5e-4
    )
    assert drug.loc[[6, 10, 23], "at_risk"].tolist() == [21, 15, 6]
    assert drug.loc[6, ["low", "high"]].tolist() == pytest.approx([0.620, 0.952], abs=5e-4)
    arms = [
        stats.CensoredData.right_censored(TIME[s], ~EVENT[s])
        for s in (ARM == "drug", ARM != "drug")
    ]
    assert result.chi2 == pytest.approx(16.79, abs=5e-3)
    assert result.p == pytest.approx(stats.logrank(*arms).pvalue)


def test_the_textbook_hazard_ratio():
    hazards = survival.cox(ARM.to_frame().assign(constant=1, empty=None), TIME, EVENT)
    row = hazards.table.loc["arm = placebo against drug"]
    assert np.log(row["ratio"]) == pytest.approx(1.572, abs=5e-4)
    assert row[["low", "high"]].tolist() == pytest.approx([2.147, 10.81], abs=5e-3)


def test_rows_with_gaps_are_counted():
    assert "3 left out" in survival.cox(ARM.mask(ARM.index < 3).to_frame(), TIME, EVENT).summary


def test_no_events_give_flat_curves_and_no_test():
    result = survival.kaplan_meier(TIME, EVENT & False, ARM)
    assert (result.curves["survival"] == 1).all() and np.isnan(result.p)
    assert np.isnan(survival.kaplan_meier([3, 5, 5, 5], [0, 1, 1, 1], [*"aabb"]).p)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: survival.kaplan_meier(-TIME, EVENT), "negative"),
        (lambda: survival.kaplan_meier(TIME, EVENT + 1), "has 2 at row 0"),
        (lambda: survival.kaplan_meier(TIME, EVENT, ARM.shift()), "group 'arm' is missing"),
        (lambda: survival.cox(pd.DataFrame({"a": ARM, "b": ARM}), TIME, EVENT), "from the others"),
        (
            lambda: survival.cox(pd.DataFrame({"a": ~EVENT, "b": ARM}), TIME, EVENT),
            "'a = True.* no finite",
        ),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_log_rank_test_that_cannot_fit_in_memory_is_refused():
    ids = np.arange(200_000)
    with pytest.raises(MemoryError, match="200,000 subgroups needs about 3,200"):
        survival.kaplan_meier(ids, ids % 2, subgroups=ids)


def trial(n=240):
    """A simulated trial with tied times, in which the hazard of arm c rises with time."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(40, 90, n), "arm": random.choice([*"abc"], n)})
    shape = np.where(table["arm"] == "c", 2.5, 1)
    table["time"] = np.ceil(20 * random.weibull(shape) * np.exp((65 - table["age"]) / 40))
    table["fate"] = random.choice(["censored", "died", "relapsed"], n, p=[0.3, 0.45, 0.25])
    return table.assign(event=table["fate"] != "censored", pair=np.arange(n) // 2)


# The next values are those of R's survival 3.8-12 on `trial()`, with conf.type="log-log".


def test_medians_and_numbers_at_risk_are_those_of_r():
    table = trial()
    result = survival.kaplan_meier(table["time"], table["event"], table["arm"])
    medians = result.table[["median", "median_low", "median_high"]]
    assert medians.to_numpy().tolist() == [[19, 12, 26], [25, 18, 33], [25, 21, 31]]
    at_risk = result.at_risk([0, 10, 30, 1000])
    assert at_risk.to_numpy().tolist() == [[80, 49, 17, 0], [73, 49, 20, 0], [87, 74, 21, 0]]


def test_cumulative_incidence_is_that_of_r():
    table = trial()
    curves = survival.cumulative_incidence(table["time"], table["fate"]).curves
    found = curves[curves["time"].isin([5, 20])]
    assert found["event"].tolist() == ["died", "died", "relapsed", "relapsed"]
    expected = [
        [0.08036639, 0.05020643, 0.1194702],
        [0.29873485, 0.23817484, 0.3615262],
        [0.03396302, 0.01596737, 0.06294855],
        [0.14014984, 0.09737964, 0.19054553],
    ]
    np.testing.assert_allclose(found[["incidence", "low", "high"]], expected, rtol=1e-6)


def test_the_check_of_proportional_hazards_is_cox_zph():
    table = trial()
    hazards = survival.cox(table[["age", "arm"]], table["time"], table["event"])
    expected = [0.42370981, 0.03201092, 37.79509927, 43.73852808]
    np.testing.assert_allclose(hazards.proportionality["chi2"], expected, rtol=1e-5)
    assert hazards.proportionality["p"].iloc[-1] == pytest.approx(1.715065e-09, rel=1e-4)
    assert "ratio of 'arm = c against a' may change over time" in repr(hazards)


def test_cluster_robust_intervals_are_those_of_r():
    table = trial()
    hazards = survival.cox(table[["age", "arm"]], table["time"], table["event"], table["pair"])
    expected = [[1.0196042, 1.043923], [0.6191948, 1.514613], [0.7988839, 1.753333]]
    np.testing.assert_allclose(hazards.table[["low", "high"]], expected, rtol=1e-6)


@pytest.mark.parametrize("copies", [1, 3])
def test_proportional_hazards_are_seldom_doubted(copies):
    random = np.random.default_rng(0)
    patients = np.arange(80).repeat(copies)
    p = []
    for _ in range(40):
        x = random.normal(size=80)
        time = random.exponential(np.exp(-x / 2))
        hazards = survival.cox(x[patients, None], time[patients], patients > 15, patients)
        p.append(hazards.proportionality["p"].iloc[-1])
    assert np.less(p, 0.05).sum() <= 5 and 0.35 < np.mean(p) < 0.65


def test_the_median_is_the_usual_one_without_censoring_and_may_not_be_reached():
    assert survival.kaplan_meier([1, 2, 4, 9], [1] * 4).table["median"].item() == 3
    result = survival.kaplan_meier([1, 2, 4, 9], [1, 0, 0, 0])
    assert np.isnan(result.table["median"].item()) and "not reached" in repr(result)


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 3)), min_size=1, max_size=30))
def test_the_incidences_add_up_to_one_minus_survival(rows):
    time, event = np.array([*rows, (4, 1)]).T
    curves = survival.cumulative_incidence(time, event).curves
    total = sum(own["incidence"].to_numpy() for _, own in curves.groupby("event"))
    alive = survival.kaplan_meier(time, event > 0).curves["survival"]
    np.testing.assert_allclose(total, 1 - alive, atol=1e-12)
    assert curves["incidence"].between(curves["low"], curves["high"]).all()


@pytest.mark.parametrize("censored", [0, None, np.nan, "", "0", "Censored", "none"])
def test_every_way_to_say_censored(censored):
    result = survival.cumulative_incidence([1, 2, 3, 4], [censored, "died", "home", censored])
    assert result.table.loc["all", "incidence"].to_dict() == pytest.approx(
        {"died": 1 / 3, "home": 1 / 3}
    )


@pytest.mark.parametrize("name", ["CNSR", "OS_CNSR", "censored", "isCensored", "cens", "alive"])
def test_a_column_of_censoring_is_not_taken_for_the_event(name):
    column = (~EVENT).astype(int).rename(name)
    for method in (survival.kaplan_meier, survival.cumulative_incidence):
        with pytest.raises(ValueError, match="invert"):
            method(TIME, column)
    with pytest.raises(ValueError, match="invert"):
        survival.cox(ARM.to_frame(), TIME, column)
    advised = survival.kaplan_meier(TIME, (column == 0).rename("event"))
    assert advised.table["events"].item() == 30


def test_a_comparison_keeps_the_name_of_its_column():
    assert survival.kaplan_meier(TIME, EVENT.rename("CNSR")).table["events"].item() == 30
    assert survival.kaplan_meier(TIME, EVENT.rename("uncensored")).table["events"].item() == 30
    with pytest.raises(ValueError, match="invert"):
        survival.kaplan_meier(TIME, (~EVENT).rename("censored"))
    with pytest.warns(UserWarning, match="invert"):
        survival.kaplan_meier(TIME, EVENT.rename("survived"))


def test_a_missing_time_is_called_that():
    with pytest.raises(ValueError, match=r"follow-up time 'weeks' is missing .* first at row 3"):
        survival.kaplan_meier(TIME.mask(TIME.index == 3).rename("weeks"), EVENT)


@pytest.mark.parametrize("level", ["a first level", "the last level", 1, 0])
def test_a_level_with_no_events_is_refused_before_any_fit(level, monkeypatch):
    monkeypatch.setattr("toolkit.survival.hazards._fit", None)
    table = trial()
    has_level = ~table["event"] & (table.index < 60)
    others = table["arm"].radd("arm ") if isinstance(level, str) else 1 - level
    table["ward"] = np.where(has_level, level, others)
    with pytest.raises(ValueError, match=r"'ward.* no finite estimate"):
        survival.cox(table[["age", "ward"]], table["time"], table["event"])


def test_the_charts_draw_the_curves_over_the_numbers_at_risk():
    table = trial()
    result = survival.cumulative_incidence(table["time"], table["fate"], table["arm"])
    curves, numbers = charts.incidence_curves(result).vconcat
    ends = curves.data.groupby("line")["estimate"].last()
    assert ends["b: died"] == result.table.at[("b", "died"), "incidence"]
    for group, time, n in numbers.data.to_numpy():
        assert n == ((table["arm"] == group) & (table["time"] >= time)).sum()


def test_a_long_curve_is_thinned_and_not_sampled():
    chart = charts.survival_curves(survival.kaplan_meier(np.arange(1, 20_001), [1] * 20_000))
    drawn = chart.vconcat[0].data
    assert len(drawn) <= 5000 and drawn["estimate"].iloc[[0, -1]].tolist() == [1, 0]
    assert "random" not in str(chart.title.subtitle)


@pytest.mark.parametrize("seed", range(12))
def test_cox_finds_the_maximum_likelihood_with_a_skewed_variable(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"troponin": random.lognormal(0, 2, 200), "age": random.normal(size=200)})
    times = random.exponential(np.exp(-np.log(X["troponin"]) - X["age"]))
    times = np.ceil(20 * times) if seed % 2 else times  # with ties
    is_event = random.random(200) < 0.7
    table = survival.cox(X, times, is_event, groups=False).table

    # The likelihood is concave, so statsmodels' gradient is 0 only at its maximum.
    peer = PHReg(times, X, is_event, ties="efron")
    coefficients = np.log(table["ratio"]).to_numpy()
    errors = np.sqrt(np.diag(np.linalg.inv(-peer.hessian(coefficients))))
    np.testing.assert_allclose(peer.score(coefficients) * errors, 0, atol=1e-6)
    np.testing.assert_allclose(np.log(table["high"]), coefficients + 1.959964 * errors, rtol=1e-6)
