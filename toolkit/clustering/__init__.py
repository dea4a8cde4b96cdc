"""Kinds of patient, and groups of variables that say the same thing."""

from toolkit.clustering.cmeans import FuzzyCMeans
from toolkit.clustering.components import Components, principal_components
from toolkit.clustering.condorcet import CondorcetClustering
from toolkit.clustering.covariance import fuzzy_covariance
from toolkit.clustering.joining import Joining, join_variables
from toolkit.clustering.local import LocalModels
from toolkit.clustering.reading import cluster_validity, rank_symptoms, select_symptoms
from toolkit.clustering.som import SOM

__all__ = [
    "SOM",
    "Components",
    "CondorcetClustering",
    "FuzzyCMeans",
    "Joining",
    "LocalModels",
    "cluster_validity",
    "fuzzy_covariance",
    "join_variables",
    "principal_components",
    "rank_symptoms",
    "select_symptoms",
]
