"""The types that public functions take, named once for their signatures."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

# A table of variables: a DataFrame, a two-dimensional array, or a list of rows.
TableLike: TypeAlias = pd.DataFrame | np.ndarray | Sequence[Sequence[object]]

# One value for each row of a table, such as its outcomes.
ColumnLike: TypeAlias = pd.Series | pd.Index | np.ndarray | Sequence[object]

# One patient: a row of a DataFrame, a DataFrame of one row, or values by column name or position.
RowLike: TypeAlias = pd.Series | pd.DataFrame | np.ndarray | dict | Sequence[object]

# Who each row belongs to: patient ids, or the name of their column. None asks for the patient id
# to be found in the table, and False states that every row is a different patient.
Groups: TypeAlias = ColumnLike | Hashable
