"""Real, public tables."""

import pandas as pd
from sklearn.datasets import load_breast_cancer

from toolkit.datasets.dataset import Dataset
from toolkit.datasets.download import fetch
from toolkit.io import read_table


def load_wdbc() -> Dataset:
    """The Wisconsin diagnostic breast cancer table, which comes with scikit-learn.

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
    return Dataset(data.data.assign(diagnosis=diagnosis), "diagnosis", description, False)


def fetch_cbis_ddsm(*, assessment: bool = False) -> Dataset:
    """The calcification cases of CBIS-DDSM: 1,872 rows from 753 patients.

    Ten patients have both benign and malignant findings, so flattening needs
    `mixed_labels="malignant"`. The file is looked for in the folder that TOOLKIT_DATA names, then
    downloaded once.

    Parameters
    ----------
    assessment : bool, default False
        Also give the radiologist's BI-RADS verdict, which comes close to giving the outcome away.

    Examples
    --------
    >>> fetch_cbis_ddsm().groups.nunique()
    753
    """
    paths = fetch(*(f"cbis-ddsm/calc_case_description_{s}_set.csv" for s in ("train", "test")))
    raw = pd.concat(map(read_table, paths), ignore_index=True)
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
    dictionary = {
        "side": "Left or right breast",
        "view": "Craniocaudal (CC) or mediolateral oblique (MLO)",
        "breast_density": "Breast density (1 to 4)",
        "subtlety": "Subtlety (1 subtle to 5 obvious)",
        "type": "Type of calcification",
        "distribution": "Distribution of the calcifications",
        "assessment": "BI-RADS assessment (a gap where incomplete)",
    }
    dictionary = {name: meaning for name, meaning in dictionary.items() if name in frame}
    return Dataset(frame, "diagnosis", description, False, "patient", dictionary)


def _descriptors(cells: pd.Series) -> pd.Series:
    """One level for each set of descriptors, whatever their order in the cell."""
    words = cells.str.lower().str.replace("_", " ").str.split("-")
    return words.map(lambda each: " + ".join(sorted(set(each))), "ignore").astype("category")


def fetch_musk() -> Dataset:
    """Musk version 1: 476 shapes of 92 molecules, the classic table with many rows a subject.

    A molecule's name gives its class away, so it is there for grouping only. The file is looked
    for in the folder that TOOLKIT_DATA names, then downloaded once.

    Examples
    --------
    >>> fetch_musk().X.shape
    (476, 166)
    """
    frame = read_table(*fetch("musk/musk1.arff")).rename(columns={"molecule_name": "molecule"})
    frame["class"] = frame["class"].cat.rename_categories({"0": "non-musk", "1": "musk"})
    description = (
        "Musk version 1. One row is one shape that a molecule can take, and a molecule is a musk "
        "if any of its shapes is. Credit: Chapman and Jain, Arris Pharmaceutical, 1994; "
        "Dietterich, Lathrop and Lozano-Perez, Artificial Intelligence 89:31-71, 1997; UCI Machine "
        "Learning Repository. CC BY 4.0."
    )
    return Dataset(frame, "class", description, False, "molecule")
