import numpy as np
import pytest

from toolkit import datasets, fuzzy, scores


def test_the_simulated_clinic():
    data = datasets.make_apnea()
    assert (
        data.simulated
        and "Simulated" in data.description
        and data.frame.equals(datasets.make_apnea().frame)
    )
    assert (data.y == "apnea").equals(data.frame["ahi"] >= 10) and "ahi" not in data.X
    assert (data.y == "apnea").mean() == pytest.approx(0.682, abs=1e-3)
    ticks, marks = (
        fuzzy.FREQUENCY.value(data.X[data.variable_sets["questions"]]),
        data.version("mark"),
    )
    assert ticks.corrwith(marks).min() > 0.5 and 0.02 < marks.isna().mean(axis=None) < 0.1
    assert (fuzzy.partner_check(data.X, data.version("partner")).questions["bias"] > 0).all()
    for score in (scores.stop_bang, scores.nosas, scores.epworth):
        assert score(data.frame)["total"].corr(np.log1p(data.frame["ahi"])) > 0.1


@pytest.mark.needs("nhanes")
@pytest.mark.parametrize("cycle, joined", [("2005-2006", 5891), ("2007-2008", 6307)])
def test_nhanes_and_its_traps(cycle, joined):
    data = datasets.fetch_nhanes_sleep(cycle)
    X, frame = data.X, data.frame
    assert (
        f"{joined - len(X)} people with no known outcome" in data.description and X.shape[1] == 10
    )
    assert 0.03 < (data.y == "apnea").mean() < 0.05 and not data.simulated
    assert (X["snoring"] == "never").sum() > 1000 and 500 < X["snoring"].isna().sum() < 800
    assert frame[["age", "sleep_hours", "minutes_to_sleep"]].max().tolist() == [80, 12, 60]
    assert frame["minutes_to_sleep"].min() == 0 and frame["sleep_hours"].isin([7, 9]).sum() > 1000
    assert X["hypertension"].dtype == "boolean" and 0.2 < X["hypertension"].mean() < 0.4
    assert X["waist"].groupby(X["sex"]).mean().idxmax() == "male"
