"""What a WOWA model learns: the scale of each variable, the weights, and a line.

A patient's answers become a prediction in four steps:

1. A `Reading` turns each answer into a number.
2. The `Scaling` turns each number into a value from 0 to 1 that rises with the risk.
3. The `Weights` turn the values into a WOWA score.
4. The `Line` turns the score into log odds, or into a predicted number.

Both `optimise` and `Genetic` learn the weights by minimising the same loss: the negative log
likelihood, plus `shrinkage` / 2 times the squared departures from the expert's weights.

The field names of these four classes are keys in model files, so they must not change.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import optimize, special

from toolkit.aggregation import _kernels
from toolkit.aggregation.operators import (
    CURVE_LENGTH,
    answer_weights,
    apply_curves,
    interpolating_function,
    tilted,
    wowa_scores,
)
from toolkit.runtime.progress import Progress
from toolkit.tables.coordinates import filled
from toolkit.tables.encoding import Column, Encoder, UnseenLevels, factorize
from toolkit.tables.flags import ANSWERS, YES_NO, coded, plain
from toolkit.tables.levels import UNSEEN, is_heterozygous, match_levels
from toolkit.tables.thresholds import inward
from toolkit.tables.wording import listed

# Without a slight penalty on the slope, classes that do not overlap would have no best line.
_SLOPE_PENALTY = 0.002
# A numeric target is scaled to a variance of 4. The loss takes 3 of that to be unexplained.
_RESIDUAL_VARIANCE = 3


@dataclass(frozen=True)
class Reading:
    """How one column's answers become numbers: a number as it is, and levels as 1, 2, 3..."""

    column: Column
    levels: tuple[Any, ...]
    ordered: bool

    @classmethod
    def learn(cls, column: Column) -> Self:
        """Recognise a frequency scale or yes/no answers, or else take the column's own levels."""
        spelling = str if any(map(is_heterozygous, column.levels)) else plain  # AA is not Aa.
        spellings = {spelling(level): level for level in column.levels if plain(level)}
        n_frequency_words = len(spellings.keys() & ANSWERS)
        if column.kind == "nominal" and n_frequency_words > len(spellings) / 2:
            return cls(column, ANSWERS, ordered=True)
        if spellings and spellings.keys() <= YES_NO.keys():
            return cls(column, (False, True), ordered=True)
        ordered = column.kind == "ordered"
        words = list(spellings) if ordered else sorted(spellings)
        return cls(column, tuple(spellings[word] for word in words), ordered)

    def numbers(self, answers: pd.Series, unseen: list[UnseenLevels] | None = None) -> np.ndarray:
        """Turn answers into numbers. An unknown label is missing, and is added to `unseen`.

        In training there is no `unseen`, and an unknown label among ordered levels is an error.
        """
        if not self.levels:
            return self.column.encode(answers)
        if self.levels == (False, True):
            spellings = {word: code + 1 for word, code in YES_NO.items()}
        else:
            spellings = {level: code for code, level in enumerate(self.levels, 1)}
        codes, labels = factorize(answers)
        matches = np.array(match_levels(labels.tolist(), self.levels, self.column.exact))
        numbers = np.where(matches == UNSEEN, np.nan, matches + 1)
        if UNSEEN in matches and (self.column.exact or not any(map(is_heterozygous, self.levels))):
            without_accents = coded(labels.to_series(), spellings, strict=False)
            numbers = np.where(matches == UNSEEN, without_accents, numbers)
        is_new = np.isnan(numbers) & np.array([plain(label) != "" for label in labels], dtype=bool)
        if is_new.any() and unseen is None and self.ordered:
            coded(answers, spellings)  # This raises an error if a row has such a label.
        if is_new.any() and unseen is not None:
            if np.isnan(numbers).all():
                self.column.encode(answers[:100])  # This raises an error if the type has changed.
            unseen += self.column.unseen_levels(codes, labels, is_new)
        return np.append(numbers, np.nan)[codes]

    def direction(self, given: Any, has_range: bool) -> float:
        """Read a direction setting as 1 or -1, or as NaN if it is to be learned."""
        name = self.column.name
        is_sign = not isinstance(given, str | bool) and given in (1, -1)
        needs_order = is_sign or (has_range and len(self.levels) > 2)
        if needs_order and self.levels and not self.ordered:
            raise ValueError(
                f"The levels of {name!r} ({listed(self.levels)}) have no order, so they take no "
                "range or sign. Make it an ordered category or, of two levels, name the riskier."
            )
        if given is None:
            return np.nan
        if is_sign:
            return given
        if len(self.levels) == 2:
            (riskier_level,) = self.numbers(pd.Series([given], name=name))
            if not np.isnan(riskier_level):
                return 1 if riskier_level == 2 else -1
        choices = listed(self.levels if len(self.levels) == 2 else [1, -1])
        raise ValueError(f"The direction of {name!r} is {given!r}. Give one of {choices}.")


def read_answers(
    readings: list[Reading], answers: pd.DataFrame, unseen: list[UnseenLevels] | None = None
) -> np.ndarray:
    """Turn a table of answers into numbers, as rows × variables."""
    if any(reading.column.kind != "number" for reading in readings):
        columns = [
            reading.numbers(answers.iloc[:, j], unseen) for j, reading in enumerate(readings)
        ]
        answers = pd.DataFrame(np.array(columns).T, answers.index, answers.columns)
    encoder = Encoder(tuple(Column(name, "number") for name in answers.columns), named=True)
    return encoder.encode(answers).T


@dataclass(frozen=True)
class Scaling:
    """How each variable's numbers become values from 0 to 1 that rise with the risk.

    A variable that was constant in training has NaN for its ends, so it is always missing.
    """

    zero: np.ndarray  # the number that becomes 0
    one: np.ndarray  # the number that becomes 1
    risks: dict[int, np.ndarray]  # for a variable of three or more unordered levels, their risks

    @classmethod
    def learn(
        cls,
        readings: list[Reading],
        numbers: np.ndarray,
        target: np.ndarray,
        ranges: np.ndarray,
        directions: np.ndarray,
    ) -> Self:
        """Learn the `ranges` (variables × 2) and `directions` that are NaN."""
        ends = ranges.copy()
        risks = {}
        centred_target = target - target.mean()
        for j in np.flatnonzero(np.isnan(ranges[:, 0])).tolist():
            column = numbers[:, j]
            known = column[~np.isnan(column)]
            n_levels = len(readings[j].levels)
            if len(known) == 0 or np.ptp(known) <= 1e-14 * abs(known[0]):
                # A constant is of use only if its levels and the expert's direction give a scale.
                has_scale = n_levels >= 2 and not np.isnan(directions[j])
                ends[j] = (1, n_levels) if has_scale else np.nan
            elif n_levels > 2 and not readings[j].ordered:
                risks[j] = _level_risks(column, n_levels, centred_target)
                ends[j] = np.nanmin(risks[j]), np.nanmax(risks[j]) + 1e-12
            elif n_levels:
                ends[j] = 1, n_levels
            else:
                ends[j] = inward(_robust_range(known), known)

        if np.isnan(directions).any():
            ranks = pd.DataFrame(cls(ends[:, 0], ends[:, 1], risks).transform(numbers)).rank()
            covariances = centred_target @ filled((ranks - ranks.mean()).to_numpy())
            directions = np.where(np.isnan(directions), covariances, directions)
        falling = directions < -1e-6
        ends[falling] = ends[falling, ::-1]
        return cls(ends[:, 0], ends[:, 1], risks)

    def transform(self, numbers: np.ndarray) -> np.ndarray:
        """Scale numbers (rows × variables). Those beyond the ends become 0 or 1."""
        values = np.array(numbers, order="F")
        for j, risks in self.risks.items():
            values[:, j] = risks[filled(values[:, j]).astype(int)]
        values -= self.zero
        values /= self.one - self.zero
        return values.clip(0, 1, out=values)


def _level_risks(column: np.ndarray, n_levels: int, centred_target: np.ndarray) -> np.ndarray:
    """Estimate each level's excess risk, as if it had ten more patients of average risk."""
    codes = filled(column).astype(int)  # A missing value has the code 0.
    counts = np.bincount(codes, minlength=n_levels + 1)
    risks = np.bincount(codes, centred_target, n_levels + 1) / (counts + 10)
    risks[0] = np.nan
    risks[counts == 0] = np.nan
    return risks


def _robust_range(numbers: np.ndarray) -> tuple[float, float]:
    """Find the 1st and 99th centiles, but stay within three interquartile ranges of the quartiles.

    In a small cohort, an extreme centile can be a single typing error.
    """
    low, q1, q3, high = np.quantile(numbers, [0.01, 0.25, 0.75, 0.99], method="nearest")
    if q3 > q1:
        low = max(low, q1 - 3 * (q3 - q1))
        high = min(high, q3 + 3 * (q3 - q1))
    if low < high:
        return low, high
    return numbers.min(), numbers.max()


class Weights(NamedTuple):
    """WOWA's importances and rank weights, and each variable's reliability curve."""

    importance: np.ndarray
    ranks: np.ndarray
    curves: np.ndarray

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Score each row of scaled values."""
        return wowa_scores(apply_curves(values, self.curves), self.importance, self.ranks)


class Line(NamedTuple):
    """The prediction `intercept + slope * score`, and the loss that it reached in training."""

    intercept: float
    slope: float
    loss: float


@dataclass(frozen=True)
class Problem:
    """The training patients and the expert's weights, which together define the loss."""

    values: np.ndarray  # rows × variables. Every row has at least one answer.
    target: np.ndarray  # 0 or 1; or a number with a standard deviation of 2, like log odds
    binary: bool
    expert: Weights
    shrinkage: float

    def negative_log_likelihood(
        self, predicted: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Compute it, with its first and second derivatives by each row's prediction."""
        if not self.binary:
            errors = predicted - self.target
            loss = errors @ errors / (2 * _RESIDUAL_VARIANCE)
            return loss, errors / _RESIDUAL_VARIANCE, np.full(len(errors), 1 / _RESIDUAL_VARIANCE)
        risks = special.expit(predicted)
        loss = -special.log_expit(np.where(self.target, predicted, -predicted)).sum()
        return loss, risks - self.target, risks * (1 - risks)

    def fit_intercept(self, predicted: np.ndarray) -> float:
        """Find what to add to these predictions to make them right on average."""
        if not self.binary:
            return float((self.target - predicted).mean())
        observed = np.clip(self.target.sum(), 0.1, len(predicted) - 0.1)

        def excess_cases(intercept: float) -> float:
            return special.expit(intercept + predicted).sum() - observed

        limit = abs(predicted).max() + 40
        return optimize.brentq(excess_cases, -limit, limit)

    def fit_line(self, scores: np.ndarray, penalty: float = 0, slope: float = 1) -> Line:
        """Find the best rising line by Newton's method, starting from this slope.

        The loss includes `penalty` / 2 times the square of the slope.
        """
        penalty += _SLOPE_PENALTY
        mean_score = scores.mean()
        x = scores - mean_score
        intercept = self.target.mean()
        if self.binary:
            intercept = special.logit(min(max(intercept, 1e-3), 1 - 1e-3))
        best = Line(intercept, slope, np.inf)
        intercept_step = slope_step = 0.0
        for _ in range(100):
            loss, first, second = self.negative_log_likelihood(intercept + slope * x)
            loss += penalty * slope**2 / 2
            if loss > best.loss:  # The last step went too far.
                intercept_step /= 2
                slope_step /= 2
            else:
                best = Line(intercept, slope, loss)
                # The gradient g and the Hessian h, where 0 is the intercept and 1 is the slope.
                g0 = first.sum()
                g1 = first @ x + penalty * slope
                h00 = second.sum() + 1e-9
                h01 = second @ x
                h11 = second @ x**2 + penalty
                slope_step = (h01 * g0 - h00 * g1) / (h00 * h11 - h01**2)
                slope_step = max(slope_step, 1e-3 - slope)  # The slope stays positive.
                intercept_step = -(g0 + h01 * slope_step) / h00
            if abs(intercept_step) + abs(slope_step) < 1e-4:
                break
            intercept = best.intercept + intercept_step
            slope = best.slope + slope_step
        return best._replace(intercept=best.intercept - best.slope * mean_score)


class _Parameters(NamedTuple):
    """What the optimiser varies. Apart from the intercept, each is shrunk toward the expert."""

    intercept: float  # the prediction at the expert's mean score
    tilt: float  # of the expert's rank weights
    coefficients: np.ndarray  # slope × importance: what each variable's whole range adds
    log_curve_ratios: np.ndarray  # the logarithm of each curve weight divided by the expert's

    @classmethod
    def from_vector(cls, vector: np.ndarray, n_variables: int) -> Self:
        end = 2 + n_variables
        return cls(vector[0], vector[1], vector[2:end], vector[end:])

    def to_vector(self) -> np.ndarray:
        intercept, tilt, coefficients, log_curve_ratios = self
        return np.concatenate([[intercept, tilt], coefficients, log_curve_ratios])

    @property
    def slope(self) -> float:
        return self.coefficients.sum()

    def weights(self, expert: Weights) -> Weights:
        curves = expert.curves * np.exp(self.log_curve_ratios.reshape(-1, CURVE_LENGTH))
        return Weights(
            importance=self.coefficients / self.slope,
            ranks=tilted(expert.ranks, self.tilt),
            curves=curves / curves.sum(axis=1)[:, None],
        )


def optimise(problem: Problem) -> tuple[Weights, Line]:
    """Learn the importances, curves and rank weights by L-BFGS, starting from the expert's."""
    expert = problem.expert
    shrinkage = problem.shrinkage
    n_variables = len(expert.importance)
    expert_scores = expert.scores(problem.values)
    expert_line = problem.fit_line(expert_scores)
    mean_score = expert_scores.mean()

    # How far each value reaches into each fifth of its range, as variables × 5 × rows. Applying a
    # curve is then a weighted sum of these, which is easy to differentiate.
    columns = np.ascontiguousarray(problem.values.T)[:, None]
    fifths = (CURVE_LENGTH * columns - np.arange(CURVE_LENGTH)[:, None]).clip(0, 1)
    known_fifths = filled(fifths)

    def loss_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = _Parameters.from_vector(vector, n_variables)
        importance, ranks, curves = parameters.weights(expert)
        slope = parameters.slope
        values = (curves[:, None] @ fifths)[:, 0].T
        scores, weights, score_gradients = answer_weights(values, importance, ranks)
        centred_scores = scores - mean_score
        predicted = parameters.intercept + slope * centred_scores
        loss, errors, _ = problem.negative_log_likelihood(predicted)

        departures = slope * (importance - expert.importance)
        shape = np.r_[parameters.tilt, parameters.log_curve_ratios]
        penalty = shrinkage * (departures @ departures + shape @ shape) + _SLOPE_PENALTY * slope**2

        # The tilt's derivative is a finite difference, and the others follow from the chain rule.
        nudged_scores = wowa_scores(values, importance, tilted(ranks, 1e-6))
        by_tilt = slope * errors @ (nudged_scores - scores) / 1e-6
        by_coefficient = errors @ score_gradients + errors @ centred_scores + _SLOPE_PENALTY * slope
        by_departure = departures - departures @ expert.importance
        by_curve = slope * (known_fifths @ (weights.T * errors)[:, :, None])[:, :, 0]
        by_log_curve = curves * (by_curve - (curves * by_curve).sum(axis=1)[:, None])
        gradient = _Parameters(
            intercept=errors.sum(),
            tilt=by_tilt + shrinkage * parameters.tilt,
            coefficients=by_coefficient + shrinkage * by_departure,
            log_curve_ratios=by_log_curve.ravel() + shrinkage * parameters.log_curve_ratios,
        )
        progress.advance()
        return loss + penalty / 2, gradient.to_vector()

    start = _Parameters(
        intercept=expert_line.intercept + expert_line.slope * mean_score,
        tilt=0,
        coefficients=max(expert_line.slope, 1) * expert.importance,
        log_curve_ratios=np.zeros(expert.curves.size),
    )
    bounds = [
        (None, None),  # the intercept
        (-20, 20),  # the tilt
        *[(1e-6, None)] * n_variables,  # the coefficients
        *[(-10, 10)] * expert.curves.size,  # the log curve ratios
    ]
    with Progress("Learning the weights", None) as progress:
        result = optimize.minimize(
            loss_and_gradient,
            start.to_vector(),
            jac=True,
            bounds=bounds,
            method="L-BFGS-B",
            options={"maxiter": 300, "ftol": 1e-6},
        )
    best = _Parameters.from_vector(result.x, n_variables)
    line = Line(best.intercept - best.slope * mean_score, best.slope, result.fun)
    return best.weights(expert), line


@dataclass(frozen=True)
class Genetic:
    """Settings for the genetic algorithm of Nettleton's book, which learns only the importances.

    An individual has one gene for each variable: a whole number from 1 to 100, in proportion to its
    importance. Parents are drawn at random from the individuals that are fitter than average, and
    the result is the best individual of any generation.

    Parameters
    ----------
    population : int, default=25
        The number of individuals in each generation.
    generations : int, default=200
        The number of generations to breed.
    crossover : float, default=0.85
        The probability that two parents exchange their genes after a random point.
    mutation : float, default=0.01
        The probability that two genes of a child are swapped.

    Examples
    --------
    >>> from toolkit import aggregation, datasets
    >>> clinic = datasets.make_apnea()  # simulated
    >>> model = aggregation.WOWAClassifier(learner=Genetic(generations=15))
    >>> best_loss = model.fit(clinic.X, clinic.y).history_["best"]
    >>> len(best_loss), bool(best_loss[15] < best_loss[0])
    (16, True)
    """

    population: int = 25
    generations: int = 200
    crossover: float = 0.85
    mutation: float = 0.01

    def evolve(
        self, problem: Problem, random: np.random.Generator
    ) -> tuple[Weights, Line, pd.DataFrame]:
        """Run the algorithm, as a WOWA model's `fit` does.

        Parameters
        ----------
        problem : Problem
            The training patients and the expert's weights.
        random : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        weights : Weights
            The expert's weights, with the best importances.
        line : Line
            The line from their score to the prediction.
        history : DataFrame
            Each generation's "best" loss so far and its "mean" loss, per patient.
        """
        expert = problem.expert
        values = apply_curves(problem.values, expert.curves)
        W = interpolating_function(expert.ranks)
        best_line = Line(0, 1, np.inf)
        best_importance = expert.importance
        known_losses: dict[bytes, float] = {}  # Most children have been seen before.
        history = []

        population = random.integers(1, 101, (self.population, len(expert.importance)))
        with Progress("Generations", self.generations) as progress:
            for _ in range(self.generations + 1):
                losses = np.empty(len(population))
                for index, genes in enumerate(population):
                    key = genes.tobytes()
                    if key not in known_losses:
                        importance = genes / genes.sum()
                        departures = importance - expert.importance
                        penalty = problem.shrinkage * (departures**2).sum()
                        scores = _kernels.scores(values, importance, W)
                        line = problem.fit_line(scores, penalty, best_line.slope)
                        known_losses[key] = line.loss
                        if line.loss < best_line.loss:
                            best_line = line
                            best_importance = importance
                    losses[index] = known_losses[key]
                mean_loss = losses.sum() / len(losses)
                history.append((best_line.loss, mean_loss))
                # If all the losses are equal, rounding can put their mean below them.
                parents = population[losses <= max(mean_loss, losses.min())]
                population = self._breed(parents, random)
                progress.advance()
        table = pd.DataFrame(history, columns=["best", "mean"]).rename_axis("generation")
        return expert._replace(importance=best_importance), best_line, table / len(values)

    def _breed(self, parents: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Make the next generation by one-point crossover and mutation."""
        n_genes = parents.shape[1]
        n_pairs = (self.population + 1) // 2
        mothers, fathers = parents[(random.random((2, n_pairs)) * len(parents)).astype(int)]
        crosses = random.random(n_pairs) < self.crossover
        cut_points = 1 + np.floor(random.random(n_pairs) * (n_genes - 1))
        before_cut = np.arange(n_genes) < np.where(crosses, cut_points, n_genes)[:, None]
        daughters = np.where(before_cut, mothers, fathers)
        sons = np.where(before_cut, fathers, mothers)
        children = np.concatenate([daughters, sons])[: self.population]
        for child in np.flatnonzero(random.random(len(children)) < self.mutation):
            swapped = random.permutation(n_genes)[:2]
            children[child, swapped] = children[child, swapped[::-1]]
        return children
