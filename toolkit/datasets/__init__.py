"""Tables to learn on: simulated, shipped with scikit-learn, or public and downloaded once."""

from toolkit.datasets.apnea import apnea_expert, make_apnea
from toolkit.datasets.dataset import Dataset
from toolkit.datasets.icu import make_icu
from toolkit.datasets.microcalcifications import make_microcalcifications, published_flattenings
from toolkit.datasets.problems import make_problems, make_two_classes
from toolkit.datasets.public import (
    fetch_cbis_ddsm,
    fetch_musk,
    fetch_nhanes_sleep,
    fetch_physionet2012,
    load_wdbc,
)

__all__ = [
    "Dataset",
    "apnea_expert",
    "fetch_cbis_ddsm",
    "fetch_musk",
    "fetch_nhanes_sleep",
    "fetch_physionet2012",
    "load_wdbc",
    "make_apnea",
    "make_icu",
    "make_microcalcifications",
    "make_problems",
    "make_two_classes",
    "published_flattenings",
]
