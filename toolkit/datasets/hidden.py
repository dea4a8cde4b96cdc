"""Simulating variables that follow hidden states, with values dealt out by rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special


class HiddenStates:
    """The columns so far, and the standard normal score behind each."""

    def __init__(self, n: int, random_state: int | None) -> None:
        self.n, self.random = n, np.random.default_rng(random_state)
        self.scores: dict[str, np.ndarray] = {}
        self.columns: dict[str, Any] = {}

    def normal(self, values: Any) -> np.ndarray:
        ranks = np.argsort(np.lexsort((self.random.random(self.n), values)))
        return special.ndtri((ranks + 0.5) / self.n)

    def score(self, follows: str, closeness: float) -> np.ndarray:
        parts = [-self.scores[n[1:]] if n[0] == "-" else self.scores[n] for n in follows.split()]
        noise = self.random.normal(size=self.n) * (1 - closeness**2) ** 0.5
        return self.normal(closeness * self.normal(np.sum(parts, axis=0)) + noise)

    def flag(self, follows: str, closeness: float, share: float) -> np.ndarray:
        return self.score(follows, closeness) > special.ndtri(1 - share)

    def level(self, follows: str, closeness: float, shares: Sequence[float]) -> np.ndarray:
        cuts = np.cumsum(shares)[:-1] / np.sum(shares)
        return np.searchsorted(cuts, special.ndtr(self.score(follows, closeness)))
