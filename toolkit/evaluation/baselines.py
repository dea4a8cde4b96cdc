"""scikit-learn's models, made ready for text and gaps, to hold ours against."""

from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from toolkit.tables.design import DesignMatrix


def logistic_regression(C: float = 0.05) -> Pipeline:
    """Ridge logistic regression on standardised columns. A lower C shrinks more.

    Examples
    --------
    >>> logistic_regression().fit([["a"], ["a"], ["b"], ["b"]], [0, 0, 1, 1]).predict([["b"]])
    array([1])
    """
    return make_pipeline(DesignMatrix(), LogisticRegression(C=C, max_iter=1000))


def neural_net(numeric: bool = False, random_state: int | None = 0) -> Pipeline:
    """A net with 8 hidden units and strong weight decay, for classes or a `numeric` outcome.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> neural_net().fit(data.X[::2], data.y[::2]).score(data.X[1::2], data.y[1::2]) > 0.94
    True
    """
    net = (MLPRegressor if numeric else MLPClassifier)(
        hidden_layer_sizes=(8,),
        alpha=10 if numeric else 3,
        learning_rate_init=0.01,
        tol=1e-3,
        n_iter_no_change=4,
        max_iter=1000,
        random_state=random_state,
    )
    if numeric:
        net = TransformedTargetRegressor(net, transformer=StandardScaler())
    return make_pipeline(DesignMatrix(), net)
