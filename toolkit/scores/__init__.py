"""Clinical scores for a whole table. They are for research on groups, not for one patient's care.

Each takes `columns`, which says where an item is if its name is another, and `units`. The manual's
page on scores lists the items, their units and the rules that all scores share. `APACHE_DIAGNOSES`
has the diagnoses that `apache2` knows, each with its weight.

Examples
--------
>>> APACHE_DIAGNOSES["sepsis"]
0.113
"""

from toolkit.scores.icu import APACHE_DIAGNOSES, apache2, mpm2, saps2
from toolkit.scores.sleep import epworth, nosas, stop_bang

__all__ = ["APACHE_DIAGNOSES", "apache2", "epworth", "mpm2", "nosas", "saps2", "stop_bang"]
