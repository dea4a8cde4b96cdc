"""The variables that a neural net leans on."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from toolkit.evaluation.baselines import neural_net
from toolkit.runtime.parallel import serial_algebra
from toolkit.runtime.progress import Progress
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
    design, net = neural_net(numeric, random_state)
    inputs = design.fit_transform(X)
    with serial_algebra():
        net = net.fit(inputs, y).regressor_ if numeric else net.fit(inputs, y)
        # A shuffle changes one term of each hidden unit's sum, so the net is asked from there on.
        weights, sums = net.coefs_[0], inputs @ net.coefs_[0]
        net.coefs_[0], net.n_features_in_ = np.eye(sums.shape[1]), sums.shape[1]
        respond = net.predict if numeric else net.predict_proba
        usual, order = respond(sums), np.random.default_rng(random_state).permutation(len(sums))
        moved = np.zeros(design.n_features_in_)
        with Progress("Sensitivity", len(moved)) as progress:
            for place in range(len(moved)):
                own = slice(*np.searchsorted(design.sources_, [place, place + 1]))
                term = inputs[:, own] @ weights[own]
                moved[place] = np.abs(respond(sums + (term[order] - term)) - usual).mean()
                progress.advance()
    shares = pd.Series(moved, as_frame(X).columns, name="sensitivity")
    return (shares / shares.sum()).sort_values(ascending=False, kind="stable")
