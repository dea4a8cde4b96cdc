"""WOWA as a classifier and as a regressor."""

import re
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.aggregation import _kernels
from toolkit.aggregation.learning import (
    Genetic,
    Line,
    Problem,
    Reading,
    Scaling,
    Weights,
    optimise,
    read,
)
from toolkit.aggregation.operators import as_curves, bend, by_variable, shares
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import serial_algebra
from toolkit.tables.checks import as_frame, check_choice, check_number, warn
from toolkit.tables.coordinates import filled
from toolkit.tables.encoding import Encoder
from toolkit.tables.estimators import TableClassifier, TableEstimator
from toolkit.tables.explanation import Explanation, answer_text, one_row
from toolkit.tables.flags import plain
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.wording import listed, percent

_FOLDS = 5
_PLENTY = 100  # cases a variable, past which a fit no longer flatters itself


class Fit(NamedTuple):
    scaling: Scaling
    weights: Weights
    line: Line
    history: pd.DataFrame | None

    def predict(self, numbers: np.ndarray) -> np.ndarray:
        return self.line.intercept + self.line.slope * self.weights.scores(
            self.scaling.place(numbers)
        )


class WOWAModel(TableEstimator):
    importance: Any
    curves: Any
    weights: Any
    directions: Any
    ranges: Any
    learner: Any
    shrinkage: float
    calibrate: bool
    random_state: int | None

    def _learn(self, X: Any, y: Any, target: np.ndarray, binary: bool) -> np.ndarray:
        """Fit to rows whose columns have been learned. Gives each row's held-out prediction."""
        self._check_settings()
        frame, columns = as_frame(X), self.encoder_.columns
        names = [column.name for column in columns]
        given = self.importance(X, y) if callable(self.importance) else self.importance
        importance = shares(
            "importance", by_variable("importance", given, names, float(given is None))
        )
        ranges = _as_ranges(by_variable("ranges", self.ranges, names, None), names)
        directions = by_variable("directions", self.directions, names, None)

        used = np.flatnonzero(importance)
        check_memory("Fitting WOWA", 150 * len(frame) * len(used), "Take fewer columns or rows.")
        readings = [Reading.learn(columns[j]) for j in used]
        turns = np.array(
            [
                r.direction(directions[j], ranges[j, 0] < np.inf)
                for r, j in zip(readings, used, strict=True)
            ],
            float,
        )
        numbers = read(readings, frame.iloc[:, used])
        varies = ~np.isnan(Scaling.learn(readings, numbers, target, ranges[used], turns).zero)
        if not varies.any():
            raise ValueError(
                f"No variable of any importance varies among these {len(frame)} sample(s)."
            )
        ranks = shares("weights", np.ones(varies.sum()) if self.weights is None else self.weights)
        if len(ranks) not in (len(names), len(used), varies.sum()):
            raise ValueError(f"weights has {len(ranks)} entries, for {len(used)} variables.")
        self.used_, numbers, turns = used[varies], numbers[:, varies], turns[varies]
        self.readings_ = [reading for reading, kept in zip(readings, varies, strict=True) if kept]
        curves = as_curves(self.curves, names)[self.used_]
        expert = Weights(shares("importance", importance[self.used_]), ranks, curves)

        target = self._aim(numbers, target, turns)

        # Sorted, so that neither the folds nor the last digits depend on the file's order.
        answered = np.flatnonzero(~self._blank(frame, numbers, "are left out of the fit"))
        order = answered[np.argsort(content_codes([target[answered], *numbers[answered].T]))]
        numbers, self.usual_, target = numbers[order], target.mean(), target[order]

        def fit(rows: Any) -> Fit:
            own, truth = numbers[rows], target[rows]
            scaling = Scaling.learn(self.readings_, own, truth, ranges[self.used_], turns)
            values = scaling.place(own)
            kept = ~np.isnan(values).all(axis=1)
            problem = Problem(values[kept], truth[kept], binary, expert, self.shrinkage)
            if self.learner is None:
                return Fit(scaling, expert, problem.line(expert.scores(problem.values)), None)
            if self.learner == "optimiser":
                return Fit(scaling, *optimise(problem), None)
            genetic = Genetic() if self.learner == "genetic" else self.learner
            return Fit(scaling, *genetic.evolve(problem, np.random.default_rng(self.random_state)))

        with serial_algebra():
            self.fit_ = fit(slice(None))
            self._check_sense(expert.scores(self.fit_.scaling.place(numbers)), target, turns)
            predicted, folds = self.fit_.predict(numbers), np.arange(len(target)) % _FOLDS
            cases = min(target.sum(), (1 - target).sum()) if binary else len(target) / 2
            learns = self.learner is not None or np.isnan(turns).any()
            self.loss_ = float(self.fit_.line.loss / len(target))
            if self.calibrate and learns and _FOLDS <= cases < _PLENTY * len(turns):
                for fold in range(_FOLDS):
                    predicted[folds == fold] = fit(folds != fold).predict(numbers[folds == fold])
                predicted = self._recalibrate(
                    Problem(numbers, target, binary, expert, 0), predicted
                )
        (result := np.full(len(frame), np.nan))[order] = predicted
        return result

    def _aim(self, numbers: np.ndarray, target: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """The target that a high score is to point to."""
        return target

    def _check_settings(self) -> None:
        check_number("shrinkage", self.shrinkage, 0, 1e9)
        if not isinstance(self.learner, Genetic):
            return check_choice("learner", self.learner, ["optimiser", "genetic", None])
        check_number("population", self.learner.population, 2, whole=True)
        check_number("generations", self.learner.generations, 1, whole=True)
        check_number("crossover", self.learner.crossover, 0, 1)
        check_number("mutation", self.learner.mutation, 0, 1)

    def _check_sense(self, scores: np.ndarray, target: np.ndarray, turns: np.ndarray) -> None:
        if np.isnan(turns).all() or not np.ptp(scores) or not np.ptp(target):
            return
        if np.corrcoef(scores, target)[0, 1] * np.sqrt(len(target)) < -3:
            name = getattr(self, "positive_", None)
            raise ValueError(
                "With these directions, a higher score goes with "
                + ("a lower outcome." if name is None else f"less of {name!r}, the positive class.")
                + " Turn them around"
                + ("." if name is None else ", or name the other as positive=.")
            )

    def _recalibrate(self, problem: Problem, held_out: np.ndarray) -> np.ndarray:
        """Flatten the line by as much as held-out predictions turned out too extreme."""
        line, held_out = self.fit_.line, np.nan_to_num(held_out, nan=np.nanmean(held_out))
        trust = min(problem.line(held_out).slope, 1)
        scores = self.fit_.weights.scores(self.fit_.scaling.place(problem.values))
        intercept = problem.level(trust * line.slope * scores)
        self.fit_ = self.fit_._replace(line=Line(intercept, trust * line.slope, line.loss))
        return problem.level(trust * held_out) + trust * held_out

    def _blank(self, frame: pd.DataFrame, numbers: np.ndarray, fate: str) -> np.ndarray:
        if (blank := np.isnan(numbers).all(axis=1)).any():
            warn(
                f"{blank.sum()} row(s) have no answers, and so no score: "
                f"{listed(frame.index[blank], 3)}. They {fate}."
            )
        return blank

    def _answers(self, X: Any) -> pd.DataFrame:
        """The columns that count. Others need not be there."""
        check_is_fitted(self)
        if self.encoder_.named and isinstance(X, pd.DataFrame):
            counted = Encoder(tuple(reading.column for reading in self.readings_), named=True)
            return counted.align(X, type(self).__name__)
        return self.encoder_.align(X, type(self).__name__).iloc[:, self.used_]

    def _values(self, X: Any) -> np.ndarray:
        answers = self._answers(X)
        return self.fit_.scaling.place(read(self.readings_, answers))

    def scores(self, X: Any) -> pd.Series:
        """Each patient's WOWA, from 0 to 1, or NaN with no answers."""
        values = self._values(X)
        return pd.Series(self.fit_.weights.scores(values), as_frame(X).index, name="score")

    def _along_the_line(self, X: Any, usual: float) -> np.ndarray:
        """With under half of the importance answered, it is drawn toward the usual."""
        values, (intercept, slope, _) = self._values(X), self.fit_.line
        self._blank(as_frame(X), values, "get the training patients' average")
        weights = self.fit_.weights
        trust = np.minimum(2 * (~np.isnan(values) @ weights.importance), 1)
        return usual + trust * np.nan_to_num(intercept + slope * weights.scores(values) - usual)

    @property
    def _names(self) -> pd.Index:
        return pd.Index([reading.column.name for reading in self.readings_], tupleize_cols=False)

    @property
    def importance_(self) -> pd.Series:
        return pd.Series(self.fit_.weights.importance, self._names, name="importance")

    @property
    def weights_(self) -> np.ndarray:
        return self.fit_.weights.ranks

    @property
    def curves_(self) -> pd.DataFrame:
        return pd.DataFrame(self.fit_.weights.curves, self._names, range(1, 6))

    @property
    def directions_(self) -> pd.Series:
        signs = np.sign(self.fit_.scaling.one - self.fit_.scaling.zero).astype(int)
        return pd.Series(signs, self._names, name="direction")

    @property
    def history_(self) -> pd.DataFrame | None:
        return self.fit_.history

    def _outcome(self, row: Any) -> tuple[Any, str]:
        """The prediction, and the same in words."""
        raise NotImplementedError

    def explain(self, row: Any) -> Explanation:
        """The score, and each answer's share of it. A Series or a mapping may leave answers out.

        `.table` has each "answer", its "value" from 0 to 1, the "weight" that it got for this
        patient, and their product, its "points" and "share".
        """
        check_is_fitted(self)
        for name in row if isinstance(row, dict) else ():
            check_choice("variable", name, [column.name for column in self.encoder_.columns])
        if isinstance(row, dict) or (
            isinstance(row, pd.Series) and self._names.isin(row.index).any()
        ):
            row = dict.fromkeys(self._names) | dict(row)
        row, (importance, ranks, curves) = one_row(row), self.fit_.weights
        values = bend(self._values(row), curves)
        (score,), (weights,), _ = _kernels.parts(values, importance, _kernels.pieces(ranks[None]))
        answers = self._answers(row).astype(object).iloc[0].to_numpy()
        table = pd.DataFrame(
            {"answer": answers, "value": values[0], "weight": weights}, self._names
        )
        table["points"] = weights * values[0]
        table["share"] = table["points"] / (score or 1)
        table = table.sort_values("points", ascending=False, kind="stable")
        if np.isnan(score):
            return Explanation.of(["No answers, so no score."], None, table)
        prediction, words = self._outcome(row)
        lines = [f"Score {score:.2f}: {words}"]
        lines += [
            f"  {share:4.0%}  {name} = {answer_text(answer)}"
            for name, answer, share in table[["answer", "share"]].dropna().itertuples()
        ]
        if (blank := table["value"].isna()).any():
            if importance[~np.isnan(values[0])].sum() < 0.5:
                lines[0] += ", on few answers"
            lines.append(f"Not answered: {', '.join(map(str, table.index[blank]))}")
        return Explanation.of(lines, prediction, table)


def _as_ranges(given: list[Any], names: list[Any]) -> np.ndarray:
    for name, ends in zip(names, given, strict=True):
        if ends is not None and (
            np.shape(ends) != (2,) or not -np.inf < ends[0] < ends[1] < np.inf
        ):
            raise ValueError(
                f"The range of {name!r} must be a low and a high number, not {ends!r}."
            )
    return np.array([(np.nan, np.nan) if ends is None else ends for ends in given], dtype=float)


class WOWAClassifier(WOWAModel, TableClassifier):
    """A WOWA score of a raw table, turned into the probability of one of two classes.

    Each variable is put on 0 to 1, rising with the risk, and goes through its reliability curve.
    A gap is dropped and the other importances are rescaled. With under half of the importance
    answered, the probability is drawn toward the training patients' share. A patient with no
    answers has no score, and gets that share with a warning.

    Labels match in any letter case. Ordered categories keep their order, as do never, rarely,
    sometimes, often and always, and an unknown label among them is an error. Other levels are
    ordered by their risk in training, and an unseen one is a gap.

    Parameters
    ----------
    importance, curves, weights : the expert's, as in `wowa`. By default, all are even.
        A variable of no importance is not used. `importance` may also be a function of X and y,
        such as `relevance.consensus_importance`, which is then called on the training rows alone.
    directions : by variable, 1 or -1 for whether the risk rises with it, or the riskier of two
        levels. By default, the sign of its rank correlation with the outcome.
    ranges : by variable, the low and high that become 0 and 1. Levels count from 1. By default,
        the first and last level, or the 1st and 99th centile, short of any far outliers.
    learner : "optimiser" learns the importances, the curves and the orness. "genetic", or a
        `Genetic`, learns the importances. None keeps the expert's weights.
    shrinkage : how firmly learning is held to the expert's weights. 0 trusts the data alone.
    calibrate : refit in five folds, to temper the probabilities and to set the threshold on
        patients that were held out. It does not change how patients rank.
    threshold, sensitivity : call the positive class from this probability, or from the one that
        will find this share of it
    positive : the class that a high score points to. By default, the one that the `directions`
        point to, or with none, the rarer.

    Attributes
    ----------
    importance_, curves_, weights_, directions_ : what is in use
    positive_, threshold_, cut_ : the class, and the probability and the score that call it
    loss_, history_ : what the learner reached, for each patient, and the genetic one's progress

    Examples
    --------
    >>> from toolkit.datasets import apnea_expert, make_apnea
    >>> data = make_apnea()
    >>> model = WOWAClassifier(**apnea_expert(), positive="apnea", learner=None).fit(data.X, data.y)
    >>> model.explain({"neck": 46, "snoring": "Always", "pauses": "often"}).prediction
    'apnea'
    """

    def __init__(
        self,
        importance: Any = None,
        curves: Any = None,
        weights: Any = None,
        *,
        directions: Any = None,
        ranges: Any = None,
        learner: Any = "optimiser",
        shrinkage: float = 2.0,
        calibrate: bool = True,
        threshold: float = 0.5,
        sensitivity: float | None = None,
        positive: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.importance = importance
        self.curves = curves
        self.weights = weights
        self.directions = directions
        self.ranges = ranges
        self.learner = learner
        self.shrinkage = shrinkage
        self.calibrate = calibrate
        self.threshold = threshold
        self.sensitivity = sensitivity
        self.positive = positive
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        check_number("threshold", self.threshold, 0, 1)
        _, classes = self._learn_table(X, y)
        if len(self.classes_) > 2:
            raise ValueError(
                "Only binary classification is supported, and the outcome has "
                f"{listed(self.classes_)}. Merge them into two, or use WOWARegressor on a grade."
            )
        self.place_ = classes.positive(self.positive)
        held_out = self._learn(X, y, 1.0 * (classes.codes == self.place_), binary=True)
        held_out, name = held_out[classes.codes == self.place_], plain(self.positive_)
        if self.positive is None and self.sensitivity and re.match(r"(0|false|no|non?_.*)$", name):
            warn(
                f"The sensitivity is for finding {self.positive_!r}, the rarer class. "
                "If you meant the other, name it as positive=."
            )
        self.threshold_ = float(self.threshold)
        if self.sensitivity is not None:
            self.threshold_ = _finding(expit(held_out[~np.isnan(held_out)]), self.sensitivity)
        self.cut_ = float(
            (logit(self.threshold_) - self.fit_.line.intercept) / self.fit_.line.slope
        )
        return self

    @property
    def positive_(self) -> Any:
        return self.classes_.tolist()[self.place_]

    def _aim(self, numbers: np.ndarray, target: np.ndarray, turns: np.ndarray) -> np.ndarray:
        if self.positive is not None or np.isnan(turns).all():
            return target
        ranks = pd.DataFrame(numbers).rank(pct=True)
        trend = np.nansum(
            (target - target.mean()) @ filled((ranks - ranks.mean()).to_numpy()) * turns
        )
        self.place_ = self.place_ if trend >= 0 else 1 - self.place_
        return target if trend >= 0 else 1 - target

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        risk = expit(self._along_the_line(X, logit(self.usual_)))
        return np.c_[1 - risk, risk] if self.place_ else np.c_[risk, 1 - risk]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """A probability at the threshold calls the positive class."""
        called = probabilities[:, self.place_] >= self.threshold_ - 1e-12
        return np.where(called, self.place_, 1 - self.place_)

    def _outcome(self, row: Any) -> tuple[Any, str]:
        probabilities = self.predict_proba(row)
        called = self.classes_.tolist()[self.decide(probabilities)[0]]
        risk, threshold = percent(probabilities[0, self.place_]), percent(self.threshold_)
        return called, f"{called} (chance of {self.positive_} {risk}, called from {threshold})"


def _finding(risks: np.ndarray, sensitivity: float) -> float:
    """A new case is as likely to fall in any of the n + 1 spaces among n old ones."""
    check_number("sensitivity", sensitivity, 0.01, 1)
    spared = int((len(risks) + 1) * (1 - sensitivity) + 1e-9)
    if not spared:
        warn(
            f"{len(risks)} positive patients cannot vouch for a sensitivity of {sensitivity:.0%}. "
            f"The threshold finds them all, which promises {len(risks) / (len(risks) + 1):.1%}."
        )
    return float(np.sort(risks)[np.clip(spared, 1, len(risks)) - 1])


class WOWARegressor(RegressorMixin, WOWAModel):
    """A WOWA score of a raw table, turned by a straight line into a number such as the AHI.

    Predictions stay within the training range. All else is as in `WOWAClassifier`.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> data = make_apnea()
    >>> WOWARegressor().fit(data.X, data.frame["ahi"]).score(data.X, data.frame["ahi"]) > 0.3
    True
    """

    def __init__(
        self,
        importance: Any = None,
        curves: Any = None,
        weights: Any = None,
        *,
        directions: Any = None,
        ranges: Any = None,
        learner: Any = "optimiser",
        shrinkage: float = 2.0,
        calibrate: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.importance = importance
        self.curves = curves
        self.weights = weights
        self.directions = directions
        self.ranges = ranges
        self.learner = learner
        self.shrinkage = shrinkage
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        numbers, values = numeric_outcome(y, as_frame(X)), self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, numbers)
        self.unit_, self.limits_ = numbers.std() / 2 or 1, (numbers.min(), numbers.max())
        self._learn(X, y, numbers / self.unit_, binary=False)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (self._along_the_line(X, self.usual_) * self.unit_).clip(*self.limits_)

    def _outcome(self, row: Any) -> tuple[Any, str]:
        number = float(self.predict(row)[0])
        return number, f"predicts {number:.3g}"
