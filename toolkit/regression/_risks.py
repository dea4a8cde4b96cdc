"""What the additive model and the points score share: one model for a class against the rest."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from toolkit.tables.estimators import TableClassifier


class OneAgainstRest(TableClassifier):
    """Models the risk of the positive class or, with more than two classes, of each in turn."""

    @property
    def _modelled(self) -> list[Hashable]:
        """The classes that have a model of their own."""
        return [self.positive_class_] if len(self.classes_) == 2 else self.classes_.tolist()

    def _outcomes(self, codes: np.ndarray) -> np.ndarray:
        """Make a 0/1 outcome for each modelled class, classes × rows."""
        labels = self.classes_.tolist()
        return np.array([codes == labels.index(label) for label in self._modelled], dtype=float)

    def _probabilities(self, risks: np.ndarray) -> np.ndarray:
        """Turn the modelled classes' risks, classes × rows, into probabilities, rows × classes."""
        if len(self.classes_) > 2:
            return (risks / risks.sum(axis=0)).T
        is_positive = [label == self.positive_class_ for label in self.classes_.tolist()]
        return np.where(is_positive, risks.T, 1 - risks.T)

    def _by_class(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Join the modelled classes' tables. If there are several, "class" tells them apart."""
        if len(tables) == 1:
            return tables[0]
        for table, label in zip(tables, self._modelled, strict=True):
            table.insert(0, "class", [label] * len(table))
        return pd.concat(tables, ignore_index=True)
