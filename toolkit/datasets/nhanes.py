"""The sleep questionnaire of the US National Health and Nutrition Examination Survey."""

import pandas as pd

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import fetch
from toolkit.tables.checks import check_choice

_CYCLES = {"2005-2006": "D", "2007-2008": "E"}
_NIGHTS = dict(enumerate(["never", "1-2 nights", "3-4 nights", "5-7 nights"]))
_TIMES = dict(enumerate(["never", "once", "2-4 times", "5-15 times", "16-30 times"]))
_HARD = dict(enumerate(["none", "a little", "moderate", "extreme"], 2))  # 1 is "does not apply"

# name: the survey's variable, its meaning, and its ordered answers or else its greatest real value
_FEATURES = {
    "snoring": ("SLQ030", "Snoring, in a week", _NIGHTS),
    "gasping": ("SLQ040", "Gasps or pauses in breathing, in a week", _NIGHTS),
    "unrested": ("SLQ110", "Unrested by day, in a month", _TIMES),
    "sleepy": ("SLQ120", "Overly sleepy by day, in a month", _TIMES),
    "short_of_sleep": ("SLQ130", "Not enough sleep, in a month", _TIMES),
    "hypertension": ("BPQ020", "Ever told of high blood pressure", None),
    "age": ("RIDAGEYR", "Age (years, with 80 for any older)", None),
    "sex": ("RIAGENDR", "Sex", None),
    "bmi": ("BMXBMI", "Body mass index (kg/m²)", None),
    "waist": ("BMXWAIST", "Waist (cm)", None),
}
_ASIDE = {
    "slow_to_sleep": ("SLQ080", "Trouble falling asleep, in a month", _TIMES),
    "waking": ("SLQ090", "Waking at night, in a month", _TIMES),
    "waking_early": ("SLQ100", "Waking too early, in a month", _TIMES),
    "leg_jerks": ("SLQ150", "Leg jerks, in a month", _TIMES),
    "leg_cramps": ("SLQ160", "Leg cramps, in a month", _TIMES),
    "concentration": ("SLQ170", "Difficulty concentrating when tired", _HARD),
    "memory": ("SLQ180", "Difficulty remembering when tired", _HARD),
    "sleep_hours": ("SLD010H", "Sleep on workdays (hours, with 12 for any more)", 12),
    "minutes_to_sleep": ("SLD020M", "Time to fall asleep (minutes, with 60 for any more)", 60),
    "arm": ("BMXARMC", "Arm circumference (cm)", None),
}


def fetch_nhanes_sleep(cycle: str = "2005-2006") -> Dataset:
    """The people of 16 and over in the cycle "2005-2006" or "2007-2008", with ten variables.

    The outcome is a reported diagnosis of sleep apnea. Those who did not know, or would not say,
    are left out and counted in the description. "Refused" and "don't know" are gaps elsewhere. Ten
    more variables are in `.frame` but not in `.X`, and those that give the outcome away in neither.
    The files are looked for in the folder that TOOLKIT_DATA names, then downloaded once.

    Examples
    --------
    >>> fetch_nhanes_sleep().X.columns[:3].tolist()
    ['snoring', 'gasping', 'unrested']
    """
    check_choice("cycle", cycle, _CYCLES)
    paths = fetch(
        *(f"nhanes/{part}_{_CYCLES[cycle]}.xpt.gz" for part in ("SLQ", "DEMO", "BMX", "BPQ"))
    )
    tables = [pd.read_sas(path, format="xport", index="SEQN") for path in paths]
    raw = pd.concat(tables, axis=1, join="inner").round(6)  # the reader gives 0 as 5e-79
    unknown = (raw["SLQ070A"] == 9) | raw["SLQ060"].isin([7, 9])
    raw, columns = raw[~unknown], {}
    for name, (source, _, answers) in (_FEATURES | _ASIDE).items():
        cells = raw[source]
        if isinstance(answers, dict):
            cells = cells.map(answers).astype(pd.CategoricalDtype(list(answers.values()), True))
        columns[name] = cells.where(cells <= answers) if isinstance(answers, int) else cells
    frame = pd.DataFrame(columns).assign(
        hypertension=raw["BPQ020"].map({1: True, 2: False}).astype("boolean"),
        age=raw["RIDAGEYR"].clip(upper=80),  # one cycle stops at 85 and the other at 80
        sex=raw["RIAGENDR"].map({1: "male", 2: "female"}).astype("category"),
        diagnosis=pd.Categorical.from_codes(1 * (raw["SLQ070A"] == 1), ["no apnea", "apnea"]),
    )
    description = (
        f"NHANES {cycle}. One row is a person. The outcome is a diagnosis that they report, and "
        "not a sleep study: the undiagnosed count as negative, and the diagnosed may be under "
        f"treatment. {unknown.sum()} people with no known outcome are left out. The survey "
        "oversamples some groups, so its rates are not those of the United States. Credit: "
        "Centers for Disease Control and Prevention, National Center for Health Statistics. "
        "Public domain; its terms forbid trying to identify anyone."
    )
    meanings = {name: spec[1] for name, spec in (_FEATURES | _ASIDE).items()}
    frame.index = frame.index.astype(int).rename("person")
    return Dataset(frame, "diagnosis", description, False, None, meanings, aside=tuple(_ASIDE))
