"""The numbers behind the explorers, which compute nothing themselves."""

import copy
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.aggregation.learning import Reading
from toolkit.datasets import Dataset
from toolkit.evaluation import metrics
from toolkit.studies.description import is_measurement, overlay
from toolkit.tables.checks import FEWEST_SHOWN, check_choice
from toolkit.tables.encoding import Column
from toolkit.tables.outcomes import Classes
from toolkit.trees import C45RulesClassifier, ForestClassifier

FEWEST_FOR_A_TREE = 10


def reach(model: Any, table: pd.DataFrame, number: int) -> np.ndarray:
    """Give the fraction of each row that reaches a tree's node, or that a rule decides."""
    if isinstance(model, C45RulesClassifier):
        return (model.apply(table) == number).to_numpy(float)
    return model.reach(table, number).to_numpy()


class RowTotals(dict[int, int]):
    """How many rows of a table reach each node or rule, if only in part. Counted when asked for."""

    def __init__(self, model: Any, table: pd.DataFrame) -> None:
        self._model = model
        if isinstance(model, C45RulesClassifier):
            counts = model.apply(table).value_counts()
            self.update(counts.reindex(model.rules_.index, fill_value=0).to_dict())
        else:
            self._values = model._tree_values(model._encode(table))

    def __missing__(self, node: int) -> int:
        self[node] = int(np.count_nonzero(self._model.fitted_.reach(self._values, node)))
        return self[node]


class OutOfBag(NamedTuple):
    """A forest at one threshold, judged by the trees that did not see each row."""

    model: ForestClassifier
    metrics: pd.DataFrame
    confusion: pd.DataFrame
    n_rows: int


def out_of_bag(
    forest: ForestClassifier, threshold: float, y: pd.Series, patients: np.ndarray | None
) -> OutOfBag:
    """Score a fitted forest at a new threshold, without growing it again."""
    forest = copy.copy(forest).set_params(threshold=threshold)
    votes = forest.oob_votes_.to_numpy()
    has_votes = votes.any(axis=1)
    votes = votes[has_votes]
    classes = pd.Index(forest.classes_)
    truth = classes.get_indexer(y[has_votes])
    predicted = forest.decide(votes / votes.sum(axis=1, keepdims=True))
    ids = np.arange(len(truth)) if patients is None else pd.factorize(patients[has_votes])[0]

    positive = classes.get_loc(forest.positive_)
    is_case = truth == positive
    is_predicted = (predicted == positive)[None]
    estimates = {
        "accuracy": metrics.proportion((predicted == truth)[None], ids),
        "sensitivity": metrics.proportion(is_predicted, ids, is_case),
        "specificity": metrics.proportion(~is_predicted, ids, ~is_case),
    }
    forest.oob_error_ = 1 - estimates["accuracy"].value
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (truth, predicted), 1)
    confusion = pd.DataFrame(counts, classes.rename("true"), classes.rename("predicted"))
    return OutOfBag(forest, metrics.frame(estimates), confusion, len(truth))


def outcome_events(y: pd.Series, named: Hashable) -> tuple[pd.Series, Hashable, np.ndarray]:
    """Give the outcome as a map takes it, its positive class, and which rows are of that class."""
    if named is not None:
        y = y.astype("category")  # or else numbers would be cut at their quartiles
    codes, classes, positive = overlay(y, named)
    return y, positive, codes == classes.index(positive)


def positive_classes(data: Dataset, main: Hashable) -> dict[Hashable, Hashable]:
    """Settle each outcome's positive class on the whole table, so that a subgroup keeps it."""
    positives = {}
    for name in [data.label, *data.outcomes]:
        y = data.frame[name].dropna()
        if name == data.label and (y == main).any():
            positives[name] = main
        elif y.nunique() > 1 and not is_measurement(y):
            classes = Classes.learn(y, y.to_frame())
            positives[name] = classes.labels.tolist()[classes.positive(None)]
    return positives


def event_rate(is_event: np.ndarray, group: np.ndarray) -> metrics.Estimate:
    """Give the proportion of a group that has the event, with Wilson's interval.

    It is withheld if the group, or the group's complement, is small enough to point to a person.
    """
    if not can_be_described(group):
        return metrics.Estimate(np.nan, np.nan, np.nan)
    return metrics.wilson(is_event[group].mean(), 0, int(group.sum()))


def selected_by_cell(cells: np.ndarray, selected: np.ndarray) -> dict[int, float]:
    """Give the proportion of each map cell's patients who are selected, where there are any."""
    proportions = pd.Series(selected).groupby(cells).mean()
    return proportions[(proportions > 0) & (proportions.index >= 0)].to_dict()


def can_be_described(group: np.ndarray) -> bool:
    """Tell whether a group and the rest are both large enough to appear in a saved chart."""
    return min(group.sum(), (~group).sum()) >= FEWEST_SHOWN


def why_no_tree(data: Dataset, selected: np.ndarray, positive: Hashable) -> str:
    """Say why the main outcome cannot be predicted within a selection, if it cannot."""
    if selected.sum() < FEWEST_FOR_A_TREE:
        return f"Select at least {FEWEST_FOR_A_TREE} patients."
    outcomes = data.y[selected].dropna()
    n_events = int((outcomes == positive).sum())
    is_class = bool((data.y == positive).any())
    if outcomes.nunique() < 2 or (is_class and min(n_events, len(outcomes) - n_events) < 2):
        return (
            "The selected patients all, or all but one, have the same outcome, so there is nothing "
            "to predict. Select a mixed group."
        )
    return ""


def one_against_rest(y: pd.Series, positive: Hashable) -> pd.Series:
    """Merge all classes but one. The labels become text, and a missing outcome stays missing."""
    check_choice("class", positive, y.dropna().unique().tolist())
    return (y == positive).map({True: str(positive), False: "any other"}).where(y.notna())


def unrankable(X: pd.DataFrame) -> dict[Hashable, str]:
    """Find the columns whose values WOWA cannot put in order, and say why."""
    reasons = {}
    for name, values in X.items():
        try:
            Reading.learn(Column.learn(values)[0]).numbers(values)
        except ValueError as error:
            reasons[name] = str(error)
    return reasons
