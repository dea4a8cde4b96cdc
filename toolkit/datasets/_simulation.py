"""Simulate variables that follow hidden states, such as a patient's frailty."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special


class Simulation:
    """A simulated cohort in the making.

    Each hidden state and each variable has a latent value, which is standard normal. Latent values
    are assigned by rank, so the proportions that are asked for hold in a cohort of any size.

    `follows` names the latent values that a new one is correlated with, as in "heart -surgery",
    where the minus reverses the direction.
    """

    def __init__(self, n_patients: int, random_state: int | None) -> None:
        self.n_patients = n_patients
        self.random = np.random.default_rng(random_state)
        self.latent: dict[str, np.ndarray] = {}
        self.columns: dict[str, Any] = {}

    def normal_scores(self, values: np.ndarray) -> np.ndarray:
        """Replace values by the standard normal quantiles of their ranks, with ties at random."""
        ranks = np.argsort(np.lexsort((self.random.random(self.n_patients), values)))
        return special.ndtri((ranks + 0.5) / self.n_patients)

    def draw_latent(self, follows: str, correlation: float) -> np.ndarray:
        """Draw a standard normal value for each patient."""
        causes = [
            -self.latent[name[1:]] if name.startswith("-") else self.latent[name]
            for name in follows.split()
        ]
        noise = self.random.normal(size=self.n_patients) * (1 - correlation**2) ** 0.5
        signal = correlation * self.normal_scores(np.sum(causes, axis=0))
        return self.normal_scores(signal + noise)

    def draw_yes_no(self, follows: str, correlation: float, proportion: float) -> np.ndarray:
        """Draw a variable that is True for this proportion of the patients."""
        return self.draw_latent(follows, correlation) > special.ndtri(1 - proportion)

    def draw_level(
        self, follows: str, correlation: float, frequencies: Sequence[float]
    ) -> np.ndarray:
        """Draw the codes of an ordered variable whose levels have these relative frequencies."""
        cuts = np.cumsum(frequencies)[:-1] / np.sum(frequencies)
        return np.searchsorted(cuts, special.ndtr(self.draw_latent(follows, correlation)))

    def at_random(self, probability: float) -> np.ndarray:
        """Mark each patient with this probability, whatever their state."""
        return self.random.random(self.n_patients) < probability

    def ids(self, prefix: str, name: str) -> pd.Index:
        """Number the patients, as in A001."""
        width = len(str(self.n_patients))
        numbers = range(1, self.n_patients + 1)
        return pd.Index([f"{prefix}{number:0{width}}" for number in numbers], name=name)
