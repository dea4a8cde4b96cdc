"""Which variables matter."""

from toolkit.relevance.relief import relieff
from toolkit.relevance.selection import (
    SensitivitySelector,
    TopVariables,
    net_sensitivity,
    wrapper_selection,
)
from toolkit.relevance.voting import consensus, consensus_importance

__all__ = [
    "SensitivitySelector",
    "TopVariables",
    "consensus",
    "consensus_importance",
    "net_sensitivity",
    "relieff",
    "wrapper_selection",
]
