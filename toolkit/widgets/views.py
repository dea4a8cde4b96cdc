"""What the workbench can show: for each view, one call that it both makes and prints."""

from collections.abc import Callable
from typing import Any, NamedTuple

from toolkit import complexity, studies
from toolkit.aggregation import WOWAClassifier
from toolkit.datasets import Dataset
from toolkit.widgets.clusters import FuzzyExplorer
from toolkit.widgets.cohort import CohortExplorer
from toolkit.widgets.maps import MapExplorer
from toolkit.widgets.patients import Selector
from toolkit.widgets.trees import TreeExplorer
from toolkit.widgets.weights import WeightTuner


class View(NamedTuple):
    title: str
    make: Callable[..., Any]
    options: Callable[[Any], dict[str, Any]] = lambda positive: {"positive": positive}

    @property
    def is_explorer(self) -> bool:
        return isinstance(self.make, type)

    def of(self, data: Dataset, positive: Any) -> Any:
        arguments = [data] if self.is_explorer else [data.X, data.y]
        return self.make(*arguments, **self.options(positive))

    def code(self, positive: Any) -> str:
        name = f"{self.make.__module__.split('.')[1]}.{self.make.__name__}"
        return call(name, "data" if self.is_explorer else "data.X, data.y", self.options(positive))


def call(name: str, first: str, options: dict[str, Any]) -> str:
    arguments = [first] * bool(first) + [f"{key}={value!r}" for key, value in options.items()]
    return f"{name}({', '.join(arguments)})"


def steps(view: Any, first_state: dict[str, Any]) -> list[str]:
    """The lines that take a new explorer to where this one is."""
    learned = isinstance(view, WeightTuner) and view.has_learned
    lines = ["view.learn()"] * learned
    if state := {k: v for k, v in view.state.items() if learned or v != first_state[k]}:
        lines.append(call("view.update", "", state))
    if isinstance(view, Selector):
        lines.append(f"view.selected = {view.selected.tolist()!r}")
    elif isinstance(view, TreeExplorer) and view.selected is not None:
        lines.append(f"view.selected = {view.selected}")
    return lines


VIEWS = {
    "profile": View("Profile", CohortExplorer),
    "complexity": View(
        "Complexity", complexity.profile, lambda _: {"measures": ["f1", "n1", "n2", "n3"]}
    ),
    "trees": View("Trees and rules", TreeExplorer),
    "map": View("Map", MapExplorer),
    "clusters": View("Fuzzy clusters", FuzzyExplorer, lambda _: {}),
    "wowa": View(
        "WOWA", WeightTuner, lambda positive: {"model": WOWAClassifier(positive=positive)}
    ),
    "models": View("Compare models", studies.validate),
}
