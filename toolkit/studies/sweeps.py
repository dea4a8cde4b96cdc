"""The sweeps of Nettleton's ICU studies. Each takes one model or a mapping of named ones.

Whatever is chosen or resampled, it happens inside the training folds. The `options` are
`evaluate`'s.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import pairwise, product
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from toolkit.evaluation import evaluate_fitted
from toolkit.evaluation.cohort import Cohort, cohorts
from toolkit.evaluation.folds import training_part
from toolkit.relevance import SensitivitySelector
from toolkit.runtime.parallel import run
from toolkit.studies.comparison import Comparison, compare, named
from toolkit.studies.resampling import TrainedOnPart, equal_classes
from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import is_simulated

_BOOKS_CUTS = {"The expert's": (4, 14), "From the histogram": (9.19, 20.42)}


def compare_training_shares(
    models: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    shares: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    positive: Any = None,
    n_repeats: int = 3,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Train on each share of the patients and test on the rest.

    Figures and the ends of their intervals are means over the repeats, so an interval is that of
    one split, and widens as the test part shrinks.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> study = compare_training_shares(trees.C45Classifier(), data.X, data.y, shares=[0.1, 0.9])
    >>> study.table.index.get_level_values("variant").tolist()
    ['10%', '90%']
    """
    check_number("n_repeats", n_repeats, 1, whole=True)
    for share in shares:
        check_number("A training share", share, 0.01, 0.99)
    models = named(models)
    ready = cohorts((model, X, y, groups) for model in models.values())
    first = ready[0]
    if first.classes:
        positive = first.classes.labels[first.positive_index(positive)]

    def figures(cohort: Cohort, train: np.ndarray) -> pd.DataFrame:
        test = cohort.X[~train], cohort.y[~train], cohort.patients[~train]
        with already_checked():
            return evaluate_fitted(cohort.fit(cohort.model, train), *test, positive).metrics

    keys, jobs = [], []
    for share, (name, cohort) in product(shares, zip(models, ready, strict=True)):
        keys.append((f"{100 * share:g}%", name))
        random = np.random.default_rng(random_state)
        for _ in range(n_repeats):
            jobs.append((cohort, training_part(cohort.strata, cohort.patients, share, random)))
    found = run("Training shares", figures, jobs, n_jobs)
    done = {
        key: pd.concat(found[place * n_repeats :][:n_repeats]).groupby(level=0, sort=False).mean()
        for place, key in enumerate(keys)
    }
    summary = (
        f"Trained on each share of {first.patients.max() + 1:,} {'simulated ' * is_simulated(X)}"
        f"patients and tested on the rest, in {n_repeats} repeat(s), with one split's 95% "
        "intervals."
    ) + (f" The positive class is '{positive}'." if first.classes else "")
    summary = " ".join(filter(None, [summary, first.roles.summary(), *first.warnings]))
    return Comparison.of(done, "How much training does it take?", summary, X)


def compare_balance(models: Any, X: Any, y: Any, groups: Any = None, **options: Any) -> Comparison:
    """Train on the classes as they are, and on as many of each as the rarest has.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> study = compare_balance(trees.C45Classifier(), icu.X, icu.y, n_repeats=1)
    >>> study.table["sensitivity"].idxmax()[0]
    'Rebalanced'
    """
    if any(map(is_regressor, named(models).values())):
        raise ValueError("Only classes can be rebalanced. Pass a classifier.")
    keep = partial(equal_classes, random_state=options.get("random_state", 0))
    trials = {("As they are", name): (m, X, y, groups) for name, m in named(models).items()}
    for name, model in named(models).items():
        trials["Rebalanced", name] = TrainedOnPart(model, keep), X, y, groups
    return compare("Does rebalancing the classes help?", trials, **options)


def compare_variable_sets(
    models: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    sets: Mapping[str, Sequence[Hashable]] | None = None,
    n_ranked: int | None = 27,
    **options: Any,
) -> Comparison:
    """All variables, each named set, and the `n_ranked` that a neural net is most sensitive to.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu(300)
    >>> study = compare_variable_sets(
    ...     trees.C45Classifier(), icu.X, icu.y, sets=icu.variable_sets, n_repeats=1
    ... )
    >>> study.table.index.get_level_values("variant").tolist()
    ['all (100)', 'expert (34)', "net's ranking (27)"]
    """
    frame, models, trials = as_frame(X), named(models), {}
    n_columns = Cohort(next(iter(models.values())), frame, y, groups).X.shape[1]
    steps: dict[str, list[Any]] = {f"all ({n_columns})": []}
    for label, columns in (sets or {}).items():
        columns = [columns] if isinstance(columns, str) else list(columns)
        check_columns(frame, *columns)
        steps[f"{label} ({len(columns)})"] = [FunctionTransformer(itemgetter(columns))]
    if n_ranked and n_ranked < n_columns:
        numeric, seed = any(map(is_regressor, models.values())), options.get("random_state", 0)
        steps[f"net's ranking ({n_ranked})"] = [SensitivitySelector(n_ranked, numeric, seed)]
    for (variant, first), (name, model) in product(steps.items(), models.items()):
        trials[variant, name] = make_pipeline(*first, model) if first else model, frame, y, groups
    return compare("Which variables should it be given?", trials, **options)


def stay_classes(days: Any, cuts: Sequence[float] = (4, 14)) -> pd.Series:
    """Short, medium and long stays, as ordered classes. A stay equal to a cut falls below it.

    Examples
    --------
    >>> stay_classes([4, 5, 15]).tolist()
    ['short', 'medium', 'long']
    """
    if len(cuts) != 2 or any(low >= high for low, high in pairwise(cuts)):
        raise ValueError(f"cuts must be two rising numbers of days, not {cuts!r}.")
    days = pd.Series(days)
    days = days / pd.Timedelta(days=1) if days.dtype.kind == "m" else days
    return pd.cut(days, [-np.inf, *cuts, np.inf], labels=["short", "medium", "long"])


def compare_stay_classes(
    models: Any,
    X: Any,
    days: Any,
    groups: Any = None,
    *,
    cuts: Mapping[str, Sequence[float]] = _BOOKS_CUTS,
    **options: Any,
) -> Comparison:
    """Classify stays under each named pair of cuts, by default the book's. "long" is positive.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu(300)
    >>> study = compare_stay_classes(trees.C45Classifier(), icu.X, icu.frame["icu_days"])
    >>> study.table.index[0]
    ("The expert's: 4 and 14", 'C45Classifier')
    """
    trials: dict[tuple[str, str], Any] = {}
    for label, pair in cuts.items():
        y, variant = stay_classes(days, pair), f"{label}: {pair[0]:g} and {pair[1]:g}"
        trials |= {(variant, name): (model, X, y, groups) for name, model in named(models).items()}
    return compare("Where should stays be cut?", trials, **{"positive": "long", **options})


def compare_long_stays(
    models: Any, X: Any, days: Any, groups: Any = None, *, limit: float = 32.35, **options: Any
) -> Comparison:
    """Leave out the stays over `limit` days: from training alone, then from testing too.

    The last flatters any model, since no one knows at admission who will stay long. A classifier
    is given `stay_classes`, and skips the middle variant.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu(300)
    >>> study = compare_long_stays(trees.RegressionTree(), icu.X, icu.frame["icu_days"])
    >>> study.table["mae"].idxmin()[0]
    'Left out of both'
    """
    frame = as_frame(X)
    numbers = pd.Series(numeric_outcome(days, frame), frame.index)
    frame, roles = predictors_and_patients(frame, numbers.to_numpy(), groups)
    ids = False if roles.patients is None else roles.patients
    models, short = named(models), (numbers <= limit).to_numpy()
    numeric = any(map(is_regressor, models.values()))
    y = numbers if numeric else stay_classes(numbers)
    trials = {("All stays", name): (model, frame, y, ids) for name, model in models.items()}
    for name, model in models.items() if numeric else ():
        trimmed = TrainedOnPart(model, lambda y: y <= limit)
        trials["Left out of training", name] = trimmed, frame, y, ids
    fewer = frame[short], y[short], False if roles.patients is None else roles.patients[short]
    trials |= {("Left out of both", name): (model, *fewer) for name, model in models.items()}
    options = options if numeric else {"positive": "long", **options}
    return compare(f"What if stays over {limit:g} days are left out?", trials, **options)
