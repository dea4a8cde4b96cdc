"""The variables that a neural net leans on."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from toolkit.evaluation.rivals import neural_net
from toolkit.tables.checks import as_frame


def net_sensitivity(
    X: Any, y: Any, numeric: bool = False, random_state: int | None = 0
) -> pd.Series:
    """Each variable's share of a neural net's sensitivity, largest first.

    A variable's sensitivity is how far the net's output moves, on average, when the variable is
    shuffled among the patients. Say `numeric` if the outcome is a number.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])
    >>> net_sensitivity(X, X["b"] > 0.5).index[0]
    'b'
    """
    if not numeric and type_of_target(y) == "continuous":
        raise ValueError("The outcome is a number, not a class. Pass numeric=True.")
    pipeline = neural_net(numeric, random_state).fit(X, y)
    design, net = pipeline[0], pipeline[1]
    respond, inputs = net.predict if numeric else net.predict_proba, design.transform(X)
    usual, order = respond(inputs), np.random.default_rng(random_state).permutation(len(inputs))
    moved = pd.Series(0.0, as_frame(X).columns, name="sensitivity")
    for place in np.unique(design.sources_):
        own = design.sources_ == place
        original = inputs[:, own]
        inputs[:, own] = original[order]
        moved.iloc[place] = np.abs(respond(inputs) - usual).mean()
        inputs[:, own] = original
    return (moved / moved.sum()).sort_values(ascending=False, kind="stable")
