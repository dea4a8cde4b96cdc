"""Which variables matter."""

from toolkit.relevance.relief import relieff
from toolkit.relevance.selection import SensitivitySelector, TopVariables, wrapper_selection
from toolkit.relevance.sensitivity import net_sensitivity
from toolkit.relevance.vote import consensus, consensus_importance

__all__ = [
    "SensitivitySelector",
    "TopVariables",
    "consensus",
    "consensus_importance",
    "net_sensitivity",
    "relieff",
    "wrapper_selection",
]
