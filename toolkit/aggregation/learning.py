"""What a WOWA model learns: the scale of each variable, and the weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import optimize, special

from toolkit.aggregation import _kernels
from toolkit.aggregation.operators import bend, tilted
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import warn
from toolkit.tables.coordinates import filled
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.flags import ANSWERS, YES_NO, coded, plain, yes_or_no
from toolkit.tables.wording import listed


@dataclass(frozen=True)
class Reading:
    """How one column's cells become numbers: as they are, or as their level's place, from 1."""

    column: Column
    levels: tuple[Any, ...]
    ordered: bool

    @classmethod
    def learn(cls, column: Column) -> Self:
        spellings = {plain(level): level for level in column.levels if plain(level)}
        if column.kind == "nominal" and len(spellings.keys() & ANSWERS) > len(spellings) / 2:
            return cls(column, ANSWERS, True)
        if spellings and spellings.keys() <= YES_NO.keys():
            return cls(column, (False, True), True)
        order = list(spellings) if column.kind == "ordered" else sorted(spellings)
        return cls(column, tuple(map(spellings.get, order)), column.kind == "ordered")

    def numbers(self, cells: pd.Series) -> np.ndarray:
        if not self.levels:
            return self.column.encode(cells)
        if self.levels == (False, True):
            return yes_or_no(cells) + 1
        places = {level: place for place, level in enumerate(self.levels, 1)}
        numbers = coded(cells, places, strict=self.ordered)
        if not self.ordered and (unseen := np.isnan(numbers) & cells.notna().to_numpy()).any():
            self.column.encode(cells[:100])  # which refuses a change of type
            labels = [label for label in cells[unseen].unique() if plain(label)]
            if labels and (len(places) == 2 or np.isnan(numbers).all()):
                warn(
                    f"Column {cells.name!r} has {listed(labels, 3)}, which counts as a gap. In "
                    f"training it had {listed(self.levels)}."
                )
        return numbers

    def direction(self, given: Any, ranged: bool) -> float:
        """1 or -1 as given, or toward the named one of two levels. NaN is left to be learned."""
        name, signed = self.column.name, not isinstance(given, str | bool) and given in (1, -1)
        if self.levels and not self.ordered and (signed or (ranged and len(self.levels) > 2)):
            raise ValueError(
                f"The levels of {name!r} ({listed(self.levels)}) have no order, so they take no "
                "range or sign. Make it an ordered category or, of two levels, name the riskier."
            )
        if given is None or signed:
            return np.nan if given is None else given
        if len(self.levels) == 2 and (place := self.numbers(pd.Series([given], name=name))[0]) > 0:
            return 2 * place - 3
        choices = listed(self.levels if len(self.levels) == 2 else [1, -1])
        raise ValueError(f"The direction of {name!r} is {given!r}. Give one of {choices}.")


def read(readings: list[Reading], frame: pd.DataFrame) -> np.ndarray:
    """Rows × variables."""
    if any(reading.column.kind != "number" for reading in readings):
        columns = [reading.numbers(frame.iloc[:, j]) for j, reading in enumerate(readings)]
        frame = pd.DataFrame(np.array(columns).T, frame.index, frame.columns)
    encoder = Encoder(tuple(Column(name, "number") for name in frame.columns), named=True)
    return encoder.encode(frame).T


@dataclass(frozen=True)
class Scaling:
    """A variable that did not vary in training is always a gap."""

    zero: np.ndarray  # the number that becomes 0
    one: np.ndarray  # and 1
    risks: dict[int, np.ndarray]  # for more than two unordered levels, the number of each

    @classmethod
    def learn(
        cls,
        readings: list[Reading],
        numbers: np.ndarray,
        target: np.ndarray,
        ranges: np.ndarray,
        directions: np.ndarray,
    ) -> Self:
        """`ranges` (variables × 2) and `directions` are NaN where they are to be learned."""
        ends, risks, apart = ranges.copy(), {}, target - target.mean()
        for j, (reading, cells) in enumerate(zip(readings, numbers.T, strict=True)):
            known, size = cells[~np.isnan(cells)], len(reading.levels)
            if not np.isnan(ends[j, 0]):
                continue
            if not len(known) or np.ptp(known) <= 1e-14 * abs(known[0]):
                ends[j] = np.nan if np.isnan(directions[j]) or size < 2 else (1, size)
            elif size > 2 and not reading.ordered:
                codes = filled(cells).astype(int)
                counts = np.bincount(codes, minlength=size + 1)
                # As if each level had ten more patients of the usual risk.
                risks[j] = np.bincount(codes, apart, size + 1) / (counts + 10)
                risks[j][0], risks[j][counts == 0] = np.nan, np.nan
                ends[j] = np.nanmin(risks[j]), np.nanmax(risks[j]) + 1e-12
            elif size:
                ends[j] = 1, size
            else:
                low, first, third, high = np.quantile(
                    known, [0.01, 0.25, 0.75, 0.99], method="nearest"
                )
                reach = 3 * (third - first) or np.inf  # in a small cohort, a centile can be a slip
                low, high = max(low, first - reach), min(high, third + reach)
                ends[j] = (low, high) if low < high else (known.min(), known.max())
        trends = directions
        if np.isnan(directions).any():
            ranks = pd.DataFrame(cls(ends[:, 0], ends[:, 1], risks).place(numbers)).rank()
            trends = np.where(
                np.isnan(directions), apart @ filled((ranks - ranks.mean()).to_numpy()), directions
            )
        turned = trends < -1e-6
        ends[turned] = ends[turned, ::-1]
        return cls(ends[:, 0], ends[:, 1], risks)

    def place(self, numbers: np.ndarray) -> np.ndarray:
        numbers = np.array(numbers, order="F")
        for j, risks in self.risks.items():
            numbers[:, j] = risks[filled(numbers[:, j]).astype(int)]
        numbers -= self.zero
        numbers /= self.one - self.zero
        return numbers.clip(0, 1, out=numbers)


_STEEPNESS = 0.002  # a slight cost on the slope, or classes that do not overlap would have no best


class Weights(NamedTuple):
    importance: np.ndarray
    ranks: np.ndarray
    curves: np.ndarray

    def scores(self, values: np.ndarray) -> np.ndarray:
        curve = _kernels.pieces(self.ranks[None])
        return _kernels.scores(bend(values, self.curves), self.importance, curve)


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
        scores, weights, pulls = _kernels.parts(values, importance, _kernels.pieces(ranks[None]))
        ahead = _kernels.scores(values, importance, _kernels.pieces(tilted(ranks, 1e-6)[None]))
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
        values, curve = bend(problem.values, expert.curves), _kernels.pieces(expert.ranks[None])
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
                            _kernels.scores(values, importance, curve), cost, best.slope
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
