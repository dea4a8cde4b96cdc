"""Real, public tables.

A fetcher looks for its files in the folder that TOOLKIT_DATA names, and else downloads them once.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import fetch, read_constants
from toolkit.io import read_table
from toolkit.tables.checks import check_choice

_DICTIONARIES = read_constants("dictionaries.toml")
_NHANES = _DICTIONARIES["nhanes"]
_NHANES_CYCLES = {"2005-2006": "D", "2007-2008": "E"}


def load_wdbc() -> Dataset:
    """Load the Wisconsin diagnostic breast cancer table, which comes with scikit-learn.

    Returns
    -------
    Dataset
        569 tumours with 30 measurements each. The outcome is the "diagnosis".

    Examples
    --------
    >>> load_wdbc().y.value_counts().to_dict()
    {'benign': 357, 'malignant': 212}
    """
    data = load_breast_cancer(as_frame=True)
    diagnosis = pd.Categorical.from_codes(1 - data.target, ["benign", "malignant"])
    description = (
        "Wisconsin diagnostic breast cancer. One row is a tumour, described by the shapes of the "
        "cell nuclei in a fine needle aspirate. Credit: Wolberg, Street and Mangasarian, "
        "University of Wisconsin, 1995; UCI Machine Learning Repository."
    )
    return Dataset(data.data.assign(diagnosis=diagnosis), "diagnosis", description, simulated=False)


def fetch_cbis_ddsm(*, assessment: bool = False) -> Dataset:
    """Fetch the calcification cases of CBIS-DDSM: 1,872 rows from 753 patients.

    The files are looked for in the folder that TOOLKIT_DATA names, then downloaded once.

    Parameters
    ----------
    assessment : bool, default=False
        Whether to include the radiologist's BI-RADS verdict, which nearly gives the outcome away.

    Returns
    -------
    Dataset
        A row for each abnormality in each view. Ten patients have both benign and malignant
        findings, so flattening needs `mixed_labels="malignant"`.

    Examples
    --------
    >>> fetch_cbis_ddsm().groups.nunique()
    753
    """
    names = [f"cbis-ddsm/calc_case_description_{part}_set.csv" for part in ("train", "test")]
    raw = pd.concat(map(read_table, fetch(*names)), ignore_index=True)
    frame = pd.DataFrame(
        {
            "patient": raw["patient_id"],
            "side": raw["left or right breast"].str.lower().astype("category"),
            "view": raw["image view"].astype("category"),
            "breast_density": raw["breast density"].where(raw["breast density"] > 0),
            "subtlety": raw["subtlety"],
            "type": _descriptors(raw["calc type"].str.replace("CENTERED", "CENTER")),
            "distribution": _descriptors(raw["calc distribution"]),
        }
    )
    if assessment:
        frame["assessment"] = raw["assessment"].where(raw["assessment"] > 0)
    malignant = (raw["pathology"] == "MALIGNANT").astype(int)
    frame["diagnosis"] = pd.Categorical.from_codes(malignant, ["benign", "malignant"])
    description = (
        "CBIS-DDSM calcification cases. One row is one abnormality in one view, as a radiologist "
        "described it, and the diagnosis belongs to the abnormality. Benign includes benign "
        "without callback. Credit: Lee, Gimenez, Hoogi, Miyake, Gorovoy and Rubin, Scientific Data "
        "4:170177, 2017; The Cancer Imaging Archive, doi:10.7937/K9/TCIA.2016.7O02S9CY. CC BY 3.0."
    )
    meanings = {name: text for name, text in _DICTIONARIES["cbis_ddsm"].items() if name in frame}
    return Dataset(
        frame, "diagnosis", description, simulated=False, by="patient", dictionary=meanings
    )


def _descriptors(column: pd.Series) -> pd.Series:
    """Make one level of each set of descriptors, in whatever order they are written."""
    words = column.str.lower().str.replace("_", " ").str.split("-")
    levels = words.map(lambda each: " + ".join(sorted(set(each))), na_action="ignore")
    return levels.astype("category")


def fetch_musk() -> Dataset:
    """Fetch Musk version 1, the classic table with several rows per subject.

    The file is looked for in the folder that TOOLKIT_DATA names, then downloaded once.

    Returns
    -------
    Dataset
        476 shapes of 92 molecules. A molecule's name gives its class away, so it serves only to
        group the rows.

    Examples
    --------
    >>> musk = fetch_musk()
    >>> musk.X.shape, musk.groups.nunique()
    ((476, 166), 92)
    """
    frame = read_table(*fetch("musk/musk1.arff")).rename(columns={"molecule_name": "molecule"})
    frame["class"] = frame["class"].cat.rename_categories({"0": "non-musk", "1": "musk"})
    description = (
        "Musk version 1. One row is one shape that a molecule can take, and a molecule is a musk "
        "if any of its shapes is. Credit: Chapman and Jain, Arris Pharmaceutical, 1994; "
        "Dietterich, Lathrop and Lozano-Perez, Artificial Intelligence 89:31-71, 1997; UCI Machine "
        "Learning Repository. CC BY 4.0."
    )
    return Dataset(frame, "class", description, simulated=False, by="molecule")


def fetch_physionet2012(subset: str = "a") -> Dataset:
    """Fetch a set of the PhysioNet 2012 challenge: the first 48 hours of 4,000 ICU stays.

    The file is looked for in the folder that TOOLKIT_DATA names, then downloaded once.

    Parameters
    ----------
    subset : {"a", "b"}, default="a"
        Which of the two sets to fetch. They hold different stays.

    Returns
    -------
    Dataset
        A row for each stay. The outcome is death in hospital. "hospital_days" is in `.frame` but
        not in `.X`.

    Examples
    --------
    >>> stays = fetch_physionet2012()
    >>> stays.X.shape, stays.dictionary["BUN_last"]
    ((4000, 114), 'Urea nitrogen, last (mg/dL)')
    """
    subset = str(subset).lower()
    check_choice("subset", subset, ["a", "b"])
    (path,) = fetch(f"physionet2012/PhysionetChallenge2012-set-{subset}.csv.gz")
    raw = pd.read_csv(path, index_col="recordid")
    unit_flags = {"CCU": "coronary", "CSRU": "cardiac surgery", "SICU": "surgical"}
    unit = np.select([raw[flag] == 1 for flag in unit_flags], list(unit_flags.values()), "medical")
    corrected = {
        "SAPS-I": raw["SAPS-I"].where(raw["SAPS-I"] >= 0),
        "SOFA": raw["SOFA"].where(raw["SOFA"] >= 0),
        "Gender": raw["Gender"].map({0: "female", 1: "male"}).astype("category"),
        "Height": raw["Height"].where(raw["Height"] <= 230),
        "ICUType": pd.Categorical(unit),
        "MechVentDuration": raw["MechVentDuration"].fillna(0),
        "MechVentLast8Hour": raw["MechVentLast8Hour"] == 1,
        "MechVentRecords": raw["UrineOutputSum"].fillna(0),  # what that column really counts
        "hospital_days": raw["Length_of_stay"].where(raw["Length_of_stay"] >= 0),
        "hospital_outcome": pd.Categorical.from_codes(
            raw["In-hospital_death"], ["survived", "died"]
        ),
    }
    dropped = [*unit_flags, "UrineOutputSum", "Length_of_stay", "Survival", "In-hospital_death"]
    frame = raw.drop(columns=dropped).copy().assign(**corrected)
    description = (
        f"PhysioNet/Computing in Cardiology Challenge 2012, set {subset.upper()}. One row is an "
        "ICU stay, with the first, last, lowest, highest and median values of its first 48 hours. "
        "Credit: Silva, Moody, Scott, Celi and Mark, Computing in Cardiology 39:245-248, 2012; "
        "flattened by Johnson, Dunkley, Mayaud, Tsanas, Kramer and Clifford, 39:249-252. "
        "ODC-By 1.0."
    )
    return Dataset(
        frame,
        "hospital_outcome",
        description,
        simulated=False,
        dictionary={name: _physionet_meaning(name) for name in frame},
        outcomes=("hospital_days",),
    )


def _physionet_meaning(column: str) -> str:
    meanings = _DICTIONARIES["physionet2012"]
    if column in meanings:
        return meanings[column]
    measurement, summary = column.split("_")
    words, bracket, unit = meanings[measurement].partition(" (")
    return f"{words}, {summary}{bracket}{unit}"


def fetch_nhanes_sleep(cycle: str = "2005-2006") -> Dataset:
    """Fetch the sleep questionnaire of NHANES, a national health survey of the United States.

    The files are looked for in the folder that TOOLKIT_DATA names, then downloaded once.

    Parameters
    ----------
    cycle : {"2005-2006", "2007-2008"}, default="2005-2006"
        The survey cycle. The two hold different people.

    Returns
    -------
    Dataset
        A row for each person of 16 and over, with ten variables. The outcome is a reported
        diagnosis of sleep apnea. Those who did not know it, or would not say, are left out and
        counted in the description. Elsewhere, "refused" and "don't know" are missing values. Ten
        more variables are in `.frame` but not in `.X`, and those that give the outcome away are in
        neither.

    Examples
    --------
    >>> fetch_nhanes_sleep().X.columns[:3].tolist()
    ['snoring', 'gasping', 'unrested']
    """
    check_choice("cycle", cycle, _NHANES_CYCLES)
    letter = _NHANES_CYCLES[cycle]
    paths = fetch(*(f"nhanes/{part}_{letter}.xpt.gz" for part in ("SLQ", "DEMO", "BMX", "BPQ")))
    tables = [pd.read_sas(path, format="xport", index="SEQN") for path in paths]
    raw = pd.concat(tables, axis=1, join="inner").round(6)  # the reader gives 0 as 5e-79
    is_unknown = (raw["SLQ070A"] == 9) | raw["SLQ060"].isin([7, 9])
    raw = raw[~is_unknown]

    variables = _NHANES["features"] | _NHANES["aside"]
    columns = {name: _nhanes_column(raw, variable) for name, variable in variables.items()}
    has_apnea = (raw["SLQ070A"] == 1).astype(int)
    frame = pd.DataFrame(columns).assign(
        hypertension=raw["BPQ020"].map({1: True, 2: False}).astype("boolean"),
        age=raw["RIDAGEYR"].clip(upper=80),  # one cycle stops at 85 and the other at 80
        sex=raw["RIAGENDR"].map({1: "male", 2: "female"}).astype("category"),
        diagnosis=pd.Categorical.from_codes(has_apnea, ["no apnea", "apnea"]),
    )
    frame.index = frame.index.astype(int).rename("person")
    description = (
        f"NHANES {cycle}. One row is a person. The outcome is a diagnosis that they report, and "
        "not a sleep study: the undiagnosed count as negative, and the diagnosed may be under "
        f"treatment. {is_unknown.sum()} people with no known outcome are left out. The survey "
        "oversamples some groups, so its rates are not those of the United States. Credit: "
        "Centers for Disease Control and Prevention, National Center for Health Statistics. "
        "Public domain; its terms forbid trying to identify anyone."
    )
    return Dataset(
        frame,
        "diagnosis",
        description,
        simulated=False,
        dictionary={name: variable["meaning"] for name, variable in variables.items()},
        aside=tuple(_NHANES["aside"]),
    )


def _nhanes_column(raw: pd.DataFrame, variable: dict) -> pd.Series:
    """Decode a variable of the survey. Codes that are no real answer become missing values."""
    column = raw[variable["source"]]
    if "answers" in variable:
        answers = _NHANES["answers"][variable["answers"]]
        column = column.map({int(code): answer for code, answer in answers.items()})
        return column.astype(pd.CategoricalDtype(list(answers.values()), ordered=True))
    if "highest" in variable:
        return column.where(column <= variable["highest"])
    return column
