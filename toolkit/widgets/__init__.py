"""Controls for the studies. Whatever a click does, Python can do."""

from toolkit.widgets.clusters import FuzzyExplorer, JoiningExplorer
from toolkit.widgets.cohort import CohortExplorer
from toolkit.widgets.complexity import ComplexityExplorer
from toolkit.widgets.domains import ComplexityMap
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.flattening import FlatteningExplorer, StudyExplorer
from toolkit.widgets.forest import ForestExplorer
from toolkit.widgets.maps import MapExplorer
from toolkit.widgets.memberships import MembershipEditor
from toolkit.widgets.questionnaire import Questionnaire
from toolkit.widgets.trees import TreeExplorer
from toolkit.widgets.weights import WeightTuner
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
    "Questionnaire",
    "StudyExplorer",
    "TreeExplorer",
    "WeightTuner",
    "Workbench",
]
