"""Time to an event: survival curves, competing risks and Cox's regression."""

from toolkit.survival.curves import Incidence, Survival, cumulative_incidence, kaplan_meier
from toolkit.survival.hazards import Hazards, cox

__all__ = ["Hazards", "Incidence", "Survival", "cox", "cumulative_incidence", "kaplan_meier"]
