"""Clusters of patients, and groups of variables that carry the same information."""

from toolkit.clustering.cmeans import FuzzyCMeans
from toolkit.clustering.condorcet import CondorcetClustering
from toolkit.clustering.factors import Components, Joining, join_variables, principal_components
from toolkit.clustering.fuzzy_analysis import (
    cluster_validity,
    fuzzy_covariance,
    rank_symptoms,
    select_symptoms,
)
from toolkit.clustering.local import LocalModels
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
