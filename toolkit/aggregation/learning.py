"""Learning WOWA's weights. Both learners lower the same loss.

The prediction, as log odds or as a number, is a line through the score. Its slope times a
variable's importance is what that variable's whole range adds to the prediction. The loss is the
misfit to the patients, plus `shrinkage` / 2 times the squared departures from the expert: of
those products, of the logarithms of the curves, and of the tilt of the rank weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from toolkit.aggregation import choquet
from toolkit.aggregation.weights import bend, tilted
from toolkit.runtime.progress import Progress
from toolkit.tables.coordinates import filled

_STEEPNESS = 0.002  # a slight cost on the slope, or classes that do not overlap would have no best


class Weights(NamedTuple):
    importance: np.ndarray
    ranks: np.ndarray
    curves: np.ndarray

    def scores(self, values: np.ndarray) -> np.ndarray:
        curve = choquet.pieces(self.ranks[None])
        return choquet.scores(bend(values, self.curves), self.importance, curve)


class Line(NamedTuple):
    intercept: float
    slope: float
    loss: float


@dataclass(frozen=True)
class Problem:
    values: np.ndarray  # rows × variables. Each row has an answer.
    target: np.ndarray  # 0 or 1; or a number with a deviation of 2, about that of log odds
    binary: bool
    expert: Weights
    shrinkage: float

    def misfit(self, predicted: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Minus the log likelihood, and its first two derivatives for each row."""
        if not self.binary:
            error = predicted - self.target
            return error @ error / 6, error / 3, np.full(len(error), 1 / 3)
        risk = special.expit(predicted)
        loss = -special.log_expit(np.where(self.target, predicted, -predicted)).sum()
        return loss, risk - self.target, risk * (1 - risk)

    def level(self, predicted: np.ndarray) -> float:
        """What to add to these predictions so that they are right on average."""
        if not self.binary:
            return float((self.target - predicted).mean())
        cases, reach = (
            np.clip(self.target.sum(), 0.1, len(predicted) - 0.1),
            abs(predicted).max() + 40,
        )
        return optimize.brentq(lambda a: special.expit(a + predicted).sum() - cases, -reach, reach)

    def line(self, scores: np.ndarray, cost: float = 0, slope: float = 1) -> Line:
        """The best line that rises, by Newton's method from this slope, which has this cost."""
        centre, usual, cost = scores.mean(), self.target.mean(), cost + _STEEPNESS
        level = special.logit(min(max(usual, 1e-3), 1 - 1e-3)) if self.binary else usual
        x, best, lift, turn = scores - centre, Line(level, slope, np.inf), 0.0, 0.0
        for _ in range(100):
            loss, first, second = self.misfit(level + slope * x)
            if (loss := loss + cost * slope**2 / 2) > best.loss:
                lift, turn = lift / 2, turn / 2
            else:
                best, mixed, off = Line(level, slope, loss), second @ x, first.sum()
                a, b, down = second.sum() + 1e-9, second @ x**2 + cost, first @ x + cost * slope
                turn = max((mixed * off - a * down) / (a * b - mixed**2), 1e-3 - slope)
                lift = -(off + mixed * turn) / a
            if abs(lift) + abs(turn) < 1e-4:
                break
            level, slope = best.intercept + lift, best.slope + turn
        return best._replace(intercept=best.intercept - best.slope * centre)


def optimise(problem: Problem) -> tuple[Weights, Line]:
    """L-BFGS from the expert's weights, on the importances, the curves and the tilt."""
    expert, size, shrinkage = problem.expert, len(problem.expert.importance), problem.shrinkage
    first = problem.line(expert.scores(problem.values))
    across = np.ascontiguousarray(problem.values.T)[:, None]
    ramps = (5 * across - np.arange(5)[:, None]).clip(0, 1)  # variables × 5 × rows
    known, centre = filled(ramps), expert.scores(problem.values).mean()

    def unpack(x: np.ndarray) -> Weights:
        curves = expert.curves * np.exp(x[size + 2 :].reshape(size, 5))
        importance, ranks = x[2 : size + 2], tilted(expert.ranks, x[1])
        return Weights(importance / importance.sum(), ranks, curves / curves.sum(axis=1)[:, None])

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        (importance, ranks, curves), slope = unpack(x), x[2 : size + 2].sum()
        values = (curves[:, None] @ ramps)[:, 0].T
        scores, weights, pulls = choquet.parts(values, importance, choquet.pieces(ranks[None]))
        ahead = choquet.scores(values, importance, choquet.pieces(tilted(ranks, 1e-6)[None]))
        total, errors, _ = problem.misfit(x[0] + slope * (scores - centre))
        by_level = slope * (known @ (weights.T * errors)[:, :, None])[:, :, 0]
        by_curve = curves * (by_level - (curves * by_level).sum(axis=1)[:, None])
        apart, shape = slope * (importance - expert.importance), np.r_[x[1], x[size + 2 :]]
        by_product = errors @ pulls + errors @ (scores - centre) + _STEEPNESS * slope
        gradient = np.concatenate(
            [
                [errors.sum(), slope * errors @ (ahead - scores) / 1e-6 + shrinkage * x[1]],
                by_product + shrinkage * (apart - apart @ expert.importance),
                by_curve.ravel() + shrinkage * shape[1:],
            ]
        )
        progress.advance()
        return total + (
            shrinkage * (apart @ apart + shape @ shape) + _STEEPNESS * slope**2
        ) / 2, gradient

    start = np.r_[
        first.intercept + first.slope * centre,
        0,
        max(first.slope, 1) * expert.importance,
        np.zeros(5 * size),
    ]
    bounds = [(None, None), (-20, 20), *[(1e-6, None)] * size, *[(-10, 10)] * (5 * size)]
    with Progress("Learning the weights", None) as progress:
        options = {"maxiter": 300, "ftol": 1e-6}
        best = optimize.minimize(
            loss, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options
        )
    slope = best.x[2 : size + 2].sum()
    return unpack(best.x), Line(best.x[0] - slope * centre, slope, best.fun)


@dataclass(frozen=True)
class Genetic:
    """The genetic algorithm of Nettleton's book. It learns the importances alone.

    Parents are drawn from those fitter than average. A pair crosses at one point, a child that
    mutates swaps two genes, and the best individual ever seen is kept.

    Examples
    --------
    >>> Genetic(population=80, generations=15, mutation=0.05).crossover
    0.85
    """

    population: int = 25
    generations: int = 200
    crossover: float = 0.85
    mutation: float = 0.01

    def evolve(
        self, problem: Problem, random: np.random.Generator
    ) -> tuple[Weights, Line, pd.DataFrame]:
        """Also gives each generation's "best" loss so far and its "mean" loss, for each patient."""
        expert, n, size = problem.expert, self.population, len(problem.expert.importance)
        values, curve = bend(problem.values, expert.curves), choquet.pieces(expert.ranks[None])
        seen: dict[bytes, Line] = {}  # most children have been seen before
        best, winner, history = Line(0, 1, np.inf), expert.importance, []
        genes, pairs = random.integers(1, 101, (n, size)), (n + 1) // 2
        with Progress("Generations", self.generations) as progress:
            for _ in range(self.generations + 1):
                losses = np.empty(n)
                for place, own in enumerate(genes):
                    if (key := own.tobytes()) not in seen:
                        importance = own / own.sum()
                        cost = problem.shrinkage * ((importance - expert.importance) ** 2).sum()
                        seen[key] = problem.line(
                            choquet.scores(values, importance, curve), cost, best.slope
                        )
                        if seen[key].loss < best.loss:
                            best, winner = seen[key], importance
                    losses[place] = seen[key].loss
                history.append((best.loss, usual := losses.sum() / n))
                fit = np.flatnonzero(losses <= max(usual, losses.min()))
                draws = random.random((4, pairs))
                mothers, fathers = genes[fit[(draws[:2] * len(fit)).astype(int)]]
                points = np.where(draws[2] < self.crossover, 1 + draws[3] * (size - 1) // 1, size)
                kept = np.arange(size) < points[:, None]
                genes = np.concatenate(
                    [np.where(kept, mothers, fathers), np.where(kept, fathers, mothers)]
                )[:n]
                for child in np.flatnonzero(random.random(n) < self.mutation):
                    two = random.permutation(size)[:2]
                    genes[child, two] = genes[child, two[::-1]]
                progress.advance()
        table = pd.DataFrame(history, columns=["best", "mean"]).rename_axis("generation")
        return expert._replace(importance=winner), best, table / len(values)
