"""Controls for the studies. Whatever a click does, Python can do."""

import toolkit.charts  # noqa: F401 (first, since it imports Altair two seconds faster)
from toolkit.widgets.clustering import FuzzyExplorer, JoiningExplorer, MapExplorer
from toolkit.widgets.cohort import CohortExplorer
from toolkit.widgets.complexity import ComplexityExplorer, ComplexityMap
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.flattening import FlatteningExplorer, StudyExplorer
from toolkit.widgets.fuzzy import MembershipEditor, WeightTuner
from toolkit.widgets.questionnaire import Questionnaire
from toolkit.widgets.risk import RiskExplorer
from toolkit.widgets.summary import Metric, Summary
from toolkit.widgets.trees import ForestExplorer, TreeExplorer
from toolkit.widgets.workbench import Workbench

__all__ = [
    "CohortExplorer",
    "ComplexityExplorer",
    "ComplexityMap",
    "Explorer",
    "FlatteningExplorer",
    "ForestExplorer",
    "FuzzyExplorer",
    "JoiningExplorer",
    "MapExplorer",
    "MembershipEditor",
    "Metric",
    "Questionnaire",
    "RiskExplorer",
    "StudyExplorer",
    "Summary",
    "TreeExplorer",
    "WeightTuner",
    "Workbench",
]
