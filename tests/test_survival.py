import numpy as np
import pandas as pd
import pytest
from scipy import stats

from toolkit import survival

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
