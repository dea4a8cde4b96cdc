"""WOWA as a classifier and as a regressor.

`WOWAModel._fit_wowa` gives the steps of fitting, which the two share.
"""

import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.aggregation.learning import (
    Genetic,
    Line,
    Problem,
    Reading,
    Scaling,
    Weights,
    optimise,
    read_answers,
)
from toolkit.aggregation.operators import (
    CURVE_LENGTH,
    ByVariable,
    answer_weights,
    apply_curves,
    as_curves,
    as_importance,
    by_variable,
    normalised,
)
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import serial_algebra
from toolkit.tables.checks import as_frame, check_choice, check_number, warn
from toolkit.tables.coordinates import filled
from toolkit.tables.encoding import Encoder, UnseenLevels
from toolkit.tables.estimators import TableClassifier, TableEstimator
from toolkit.tables.explanation import Explanation, answer_text, one_row
from toolkit.tables.flags import plain
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.new_patients import evenly_spaced
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.thresholds import inward
from toolkit.tables.types import ColumnLike, RowLike, TableLike
from toolkit.tables.wording import counted, listed, percent

_N_FOLDS = 5
_AMPLE_CASES_PER_VARIABLE = 100  # With this many, overfitting is too slight to need calibration.


class Fit(NamedTuple):
    """All that is learned from one set of patients. The field names are keys in model files."""

    scaling: Scaling
    weights: Weights
    line: Line
    history: pd.DataFrame | None  # of the genetic algorithm

    def scores(self, numbers: np.ndarray) -> np.ndarray:
        return self.weights.scores(self.scaling.transform(numbers))

    def predict(self, numbers: np.ndarray) -> np.ndarray:
        return self.line.intercept + self.line.slope * self.scores(numbers)


class _Expert(NamedTuple):
    """The settings of the variables in use. A range or a direction that is to be learned is NaN."""

    weights: Weights
    ranges: np.ndarray
    directions: np.ndarray


class WOWAModel(TableEstimator):
    """What `WOWAClassifier` and `WOWARegressor` share."""

    importance: Any
    curves: Any
    weights: Any
    directions: Any
    ranges: Any
    learner: Any
    shrinkage: float
    calibrate: bool
    random_state: int | None

    def _fit_wowa(self, X: Any, y: Any, target: np.ndarray, binary: bool) -> np.ndarray:
        """Fit the model, and give each row's prediction, which is held out if it calibrates."""
        self._check_settings()
        frame = as_frame(X)

        # 1. Read the answers as numbers, and the settings as the expert's starting point.
        numbers, expert = self._read_training_table(X, y, target)
        target = self._orient_target(numbers, target, expert.directions)
        self.usual_ = target.mean()

        # 2. Sort the rows by content, so that nothing depends on their order in the file.
        answered = np.flatnonzero(~_unanswered(frame, numbers, "are left out of the fit"))
        order = answered[np.argsort(content_codes([target[answered], *numbers[answered].T]))]
        numbers = numbers[order]
        target = target[order]

        with serial_algebra():
            # 3. Learn the scaling, the weights and the line.
            self.fit_ = self._fit_rows(numbers, target, binary, expert)
            self.loss_ = float(self.fit_.line.loss / len(target))
            self._check_directions(numbers, target, expert)

            # 4. Correct the line for overfitting.
            if self._needs_calibration(target, binary, expert):
                predicted = self._calibrate(numbers, target, binary, expert)
            else:
                predicted = self.fit_.predict(numbers)

        in_table_order = np.full(len(frame), np.nan)
        in_table_order[order] = predicted
        return in_table_order

    def _read_training_table(
        self, X: Any, y: Any, target: np.ndarray
    ) -> tuple[np.ndarray, _Expert]:
        """Choose the variables that have some importance and vary, and read them as numbers."""
        frame = as_frame(X)
        columns = self.encoder_.columns
        names = [column.name for column in columns]
        given_importance = self.importance(X, y) if callable(self.importance) else self.importance
        importance = as_importance(given_importance, names)
        ranges = _as_ranges(self.ranges, names)
        given_directions = by_variable("directions", self.directions, names, None)

        important = np.flatnonzero(importance)
        n_bytes = 150 * len(frame) * len(important)
        check_memory("Fitting WOWA", n_bytes, "Use fewer columns or rows.")
        readings = [Reading.learn(columns[j]) for j in important]
        directions = np.empty(len(important))
        for index, j in enumerate(important):
            has_range = not np.isnan(ranges[j, 0])
            directions[index] = readings[index].direction(given_directions[j], has_range)
        numbers = read_answers(readings, frame.iloc[:, important])

        scaling = Scaling.learn(readings, numbers, target, ranges[important], directions)
        varies = ~np.isnan(scaling.zero)
        if not varies.any():
            raise ValueError(
                f"No variable of any importance varies among these {len(frame)} sample(s)."
            )
        self.used_ = important[varies]
        self.readings_ = [readings[index] for index in np.flatnonzero(varies)]

        given_weights = np.ones(len(self.used_)) if self.weights is None else self.weights
        ranks = normalised("weights", given_weights)
        if len(ranks) not in (len(names), len(important), len(self.used_)):
            raise ValueError(f"weights has {len(ranks)} entries, for {len(important)} variables.")
        weights = Weights(
            importance=normalised("importance", importance[self.used_]),
            ranks=ranks,
            curves=as_curves(self.curves, names)[self.used_],
        )
        return numbers[:, varies], _Expert(weights, ranges[self.used_], directions[varies])

    def _orient_target(
        self, numbers: np.ndarray, target: np.ndarray, directions: np.ndarray
    ) -> np.ndarray:
        """Give the target that should rise with the score."""
        return target

    def _fit_rows(
        self, numbers: np.ndarray, target: np.ndarray, binary: bool, expert: _Expert
    ) -> Fit:
        scaling = Scaling.learn(self.readings_, numbers, target, expert.ranges, expert.directions)
        values = scaling.transform(numbers)
        answered = ~np.isnan(values).all(axis=1)
        problem = Problem(
            values[answered], target[answered], binary, expert.weights, self.shrinkage
        )
        if self.learner is None:
            line = problem.fit_line(expert.weights.scores(problem.values))
            return Fit(scaling, expert.weights, line, history=None)
        if self.learner == "optimiser":
            weights, line = optimise(problem)
            return Fit(scaling, weights, line, history=None)
        genetic = Genetic() if self.learner == "genetic" else self.learner
        return Fit(scaling, *genetic.evolve(problem, np.random.default_rng(self.random_state)))

    def _needs_calibration(self, target: np.ndarray, binary: bool, expert: _Expert) -> bool:
        can_overfit = self.learner is not None or bool(np.isnan(expert.directions).any())
        n_cases = min(target.sum(), (1 - target).sum()) if binary else len(target) / 2
        ample = _AMPLE_CASES_PER_VARIABLE * len(self.used_)
        return self.calibrate and can_overfit and _N_FOLDS <= n_cases < ample

    def _calibrate(
        self, numbers: np.ndarray, target: np.ndarray, binary: bool, expert: _Expert
    ) -> np.ndarray:
        """Flatten the line by the cross-validated calibration slope, and correct its intercept.

        The result is the held-out predictions, corrected in the same way.
        """
        folds = np.arange(len(target)) % _N_FOLDS
        held_out = np.empty(len(target))
        for fold in range(_N_FOLDS):
            testing = folds == fold
            fit = self._fit_rows(numbers[~testing], target[~testing], binary, expert)
            held_out[testing] = fit.predict(numbers[testing])
        held_out[np.isnan(held_out)] = np.nanmean(held_out)

        problem = Problem(numbers, target, binary, expert.weights, shrinkage=0)
        calibration_slope = min(problem.fit_line(held_out).slope, 1)
        slope = calibration_slope * self.fit_.line.slope
        intercept = problem.fit_intercept(slope * self.fit_.scores(numbers))
        self.fit_ = self.fit_._replace(line=Line(intercept, slope, self.fit_.line.loss))
        flattened = calibration_slope * held_out
        return problem.fit_intercept(flattened) + flattened

    def _check_settings(self) -> None:
        check_number("shrinkage", self.shrinkage, 0, 1e9)
        if isinstance(self.learner, Genetic):
            check_number("population", self.learner.population, 2, whole=True)
            check_number("generations", self.learner.generations, 1, whole=True)
            check_number("crossover", self.learner.crossover, 0, 1)
            check_number("mutation", self.learner.mutation, 0, 1)
        else:
            check_choice("learner", self.learner, ["optimiser", "genetic", None])

    def _check_directions(self, numbers: np.ndarray, target: np.ndarray, expert: _Expert) -> None:
        """Refuse directions under which the expert's score clearly falls as the target rises."""
        if np.isnan(expert.directions).all():
            return
        scores = expert.weights.scores(self.fit_.scaling.transform(numbers))
        if np.ptp(scores) == 0 or np.ptp(target) == 0:
            return
        z = np.corrcoef(scores, target)[0, 1] * np.sqrt(len(target))
        if z < -3:
            positive = getattr(self, "positive_", None)
            if positive is None:
                consequence = "a lower outcome. Reverse them."
            else:
                consequence = (
                    f"less of {positive!r}, the positive class. Reverse them, or name the other "
                    "class as positive=."
                )
            raise ValueError(f"With these directions, a higher score goes with {consequence}")

    def _answers(self, X: Any) -> pd.DataFrame:
        """Select the columns that the model uses. A DataFrame need not have the others."""
        check_is_fitted(self)
        if self.encoder_.named and isinstance(X, pd.DataFrame):
            encoder = Encoder(tuple(reading.column for reading in self.readings_), named=True)
            return encoder.align(X, type(self).__name__)
        return self.encoder_.align(X, type(self).__name__).iloc[:, self.used_]

    def _scaled_values(self, X: Any) -> np.ndarray:
        answers = self._answers(X)
        unseen: list[UnseenLevels] = []
        numbers = read_answers(self.readings_, answers, unseen)
        rows = numbers[evenly_spaced(len(numbers))]
        sample = np.full((self.n_features_in_, len(rows)), np.nan)
        sample[self.used_] = rows.T
        self._check_new_rows(X, sample, unseen)
        return self.fit_.scaling.transform(numbers)

    def _used_positions(self) -> np.ndarray:
        return self.used_

    def _linear_predictor(self, X: Any, average: float) -> np.ndarray:
        """Apply the line to each row's score.

        With under half of the importance answered, the result is shrunk toward the average.
        """
        values = self._scaled_values(X)
        _unanswered(as_frame(X), values, "get the training patients' average")
        _, weights, line, _ = self.fit_
        answered_importance = ~np.isnan(values) @ weights.importance
        shrinkage_factor = np.minimum(2 * answered_importance, 1)
        predicted = line.intercept + line.slope * weights.scores(values)
        return average + shrinkage_factor * np.nan_to_num(predicted - average)

    def scores(self, X: TableLike) -> pd.Series:
        """Compute each patient's WOWA score.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers.

        Returns
        -------
        Series
            Scores from 0 to 1. A patient with no answers has NaN.
        """
        values = self._scaled_values(X)
        return pd.Series(self.fit_.weights.scores(values), as_frame(X).index, name="score")

    def explain(self, row: RowLike) -> Explanation:
        """Explain one patient's score by each answer's contribution to it.

        Parameters
        ----------
        row : Series, dict or list
            One patient. A Series or a dict may leave out answers.

        Returns
        -------
        Explanation
            Text to print. Its `table` has each "answer", its "value" from 0 to 1, the "weight" that
            it got for this patient, their product as "points", and its "share" of the score.
        """
        patient = self._as_one_row(row)
        importance, ranks, curves = self.fit_.weights
        (values,) = apply_curves(self._scaled_values(patient), curves)
        (score,), (weights,), _ = answer_weights(values[None], importance, ranks)
        answers = self._answers(patient).astype(object).iloc[0].to_numpy()
        table = pd.DataFrame({"answer": answers, "value": values, "weight": weights}, self._names)
        table["points"] = weights * values
        table["share"] = table["points"] / (score or 1)
        table = table.sort_values("points", ascending=False, kind="stable")
        if np.isnan(score):
            return Explanation.of(["No answers, so no score."], None, table)

        prediction, prediction_text = self._describe_prediction(patient)
        heading = f"Score {score:.2f}: {prediction_text}"
        if importance[~np.isnan(values)].sum() < 0.5:
            # The prediction is then drawn toward the average, and no longer follows the score.
            heading = f"Based on few answers: {prediction_text}"
        lines = [heading]
        for name, answer, proportion in table[["answer", "share"]].dropna().itertuples():
            lines.append(f"  {proportion:4.0%}  {name} = {answer_text(answer)}")
        unanswered = table.index[table["value"].isna()]
        if len(unanswered):
            lines.append(f"Not answered: {', '.join(map(str, unanswered))}")
        return Explanation.of(lines, prediction, table)

    def _as_one_row(self, row: Any) -> Any:
        """Make a table of one patient, in which the answers that were left out are missing."""
        check_is_fitted(self)
        if isinstance(row, dict):
            for name in row:
                check_choice("variable", name, [column.name for column in self.encoder_.columns])
        is_named_series = isinstance(row, pd.Series) and self._names.isin(row.index).any()
        if isinstance(row, dict) or is_named_series:
            row = dict.fromkeys(self._names) | dict(row)
        return one_row(row)

    def _describe_prediction(self, patient: Any) -> tuple[Any, str]:
        """Give the prediction for a table of one patient, and the same in words."""
        raise NotImplementedError

    @property
    def _names(self) -> pd.Index:
        return pd.Index([reading.column.name for reading in self.readings_], tupleize_cols=False)

    @property
    def importance_(self) -> pd.Series:
        """The importance of each variable in use."""
        return pd.Series(self.fit_.weights.importance, self._names, name="importance")

    @property
    def weights_(self) -> np.ndarray:
        """The rank weights, from the largest value down."""
        return self.fit_.weights.ranks

    @property
    def curves_(self) -> pd.DataFrame:
        """The five weights of each variable's reliability curve."""
        return pd.DataFrame(self.fit_.weights.curves, self._names, range(1, CURVE_LENGTH + 1))

    @property
    def directions_(self) -> pd.Series:
        """For each variable, 1 if the risk rises with it, or -1 if the risk falls."""
        signs = np.sign(self.fit_.scaling.one - self.fit_.scaling.zero).astype(int)
        return pd.Series(signs, self._names, name="direction")

    @property
    def history_(self) -> pd.DataFrame | None:
        """The loss in each generation, if the learner is the genetic algorithm."""
        return self.fit_.history


def _unanswered(frame: pd.DataFrame, numbers: np.ndarray, consequence: str) -> np.ndarray:
    """Find the rows with no answers, and warn of them."""
    unanswered = np.isnan(numbers).all(axis=1)
    if unanswered.any():
        warn(
            f"{unanswered.sum()} row(s) have no answers, and so no score: "
            f"{listed(frame.index[unanswered], 3)}. They {consequence}."
        )
    return unanswered


def _as_ranges(given: Any, names: list[Hashable]) -> np.ndarray:
    """Read the `ranges` setting as variables × 2, with NaN where no range is given."""
    ranges = np.full((len(names), 2), np.nan)
    for j, ends in enumerate(by_variable("ranges", given, names, None)):
        if ends is None:
            continue
        if np.shape(ends) != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
            raise ValueError(
                f"The range of {names[j]!r} must be a low and a high number, not {ends!r}."
            )
        ranges[j] = ends
    return ranges


class WOWAClassifier(WOWAModel, TableClassifier):
    """Classifier for two classes that predicts from a WOWA score of the patient's answers.

    Each variable is scaled from 0 to 1 so that it rises with the risk, and passes through its
    reliability curve. `wowa` combines these values into a score, and a logistic curve turns the
    score into a probability.

    A missing value is dropped, and the other importances are rescaled. If under half of the
    importance is answered, the probability is shrunk toward the prevalence in training. A patient
    with no answers has no score, and gets that prevalence, with a warning.

    Labels match in any letter case. Ordered categories keep their order, as do never, rarely,
    sometimes, often and always, and an unknown label among them is an error in training. Other
    levels are ordered by their risk in training. An unseen level is treated as missing, with a
    warning.

    Parameters
    ----------
    importance : list, dict or callable, default=None
        The expert's importance of each variable, as in `wowa`. By default, all are equal. A
        variable with no importance is not used. A function of X and y, such as
        `relevance.consensus_importance`, is called on the training rows alone.
    curves : str, list or dict, default=None
        The expert's reliability curve for each variable, as in `wowa`. By default, all are even.
    weights : list, default=None
        The expert's rank weights, from the largest value down. By default, all are equal.
    directions : list or dict, default=None
        For each variable, 1 if the risk rises with it and -1 if it falls, or the riskier of its two
        levels. By default, this is the sign of its rank correlation with the outcome.
    ranges : list or dict, default=None
        For each variable, the low and high numbers that are the ends of its scale. Levels count
        from 1. By default, the ends are the first and last level, or the 1st and 99th centile
        unless those are far outliers.
    learner : {"optimiser", "genetic"}, Genetic or None, default="optimiser"
        "optimiser" learns the importances, the curves and the orness. The genetic algorithm learns
        only the importances. None keeps the expert's weights.
    shrinkage : float, default=2.0
        How strongly the learned weights are pulled toward the expert's. 0 uses the data alone.
    calibrate : bool, default=True
        Whether to cross-validate in five folds, to correct probabilities that are too extreme and
        to set the threshold on held-out patients. It does not change the order of the scores.
    threshold : float, default=0.5
        A patient with at least this probability is classified as positive.
    sensitivity : float, default=None
        If given, the threshold is chosen to reach this sensitivity on new patients.
    positive : label, default=None
        The class that a high score indicates. By default, it is the class that the `directions`
        point to. Without them it is 1, True or yes for such an outcome, and else the rarer class.
    random_state : int or None, default=0
        The seed of the genetic algorithm.

    Attributes
    ----------
    importance_, directions_ : Series
        The importance and the direction of each variable in use.
    curves_ : DataFrame
        The five weights of each variable's reliability curve.
    weights_ : ndarray
        The rank weights.
    positive_ : label
        The positive class.
    threshold_, cut_ : float
        The probability, and the score, from which a patient is classified as positive.
    loss_ : float
        The loss that the learner reached, per patient.
    history_ : DataFrame or None
        The "best" and the "mean" loss of each generation of the genetic algorithm.

    Examples
    --------
    >>> from toolkit.datasets import apnea_expert, make_apnea
    >>> clinic = make_apnea()  # simulated
    >>> model = WOWAClassifier(**apnea_expert(), positive="apnea", learner=None)
    >>> model = model.fit(clinic.X, clinic.y)
    >>> explanation = model.explain({"neck": 46, "snoring": "Always", "pauses": "often"})
    >>> explanation.prediction
    'apnea'
    >>> explanation.table.head(3).round(2)
             answer  value  weight  points  share
    neck         46   0.92    0.34    0.31   0.36
    snoring  Always   1.00    0.29    0.29   0.34
    pauses    often   0.70    0.37    0.26   0.30
    """

    def __init__(
        self,
        importance: ByVariable | Callable[..., ByVariable] | None = None,
        curves: ByVariable | None = None,
        weights: ColumnLike | None = None,
        *,
        directions: ByVariable | None = None,
        ranges: ByVariable | None = None,
        learner: str | Genetic | None = "optimiser",
        shrinkage: float = 2.0,
        calibrate: bool = True,
        threshold: float = 0.5,
        sensitivity: float | None = None,
        positive: Hashable = None,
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

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Learn the scales, the weights and the threshold.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers: numbers, labels or missing values.
        y : Series or array
            The class of each patient.

        Returns
        -------
        WOWAClassifier
            This model, fitted.
        """
        check_number("threshold", self.threshold, 0, 1)
        _, classes = self._learn_table(X, y)
        if len(self.classes_) > 2:
            raise ValueError(
                "Only binary classification is supported, and the outcome has "
                f"{listed(self.classes_)}. Merge them into two, or use WOWARegressor on a grade."
            )
        self.place_ = classes.positive(self.positive)  # the positive class's index in `classes_`
        target = (classes.codes == self.place_).astype(float)
        log_odds = self._fit_wowa(X, y, target, binary=True)
        self.positive_class_ = self.positive_  # The directions may have decided it.

        self.threshold_ = float(self.threshold)
        if self.sensitivity is not None:
            self._warn_if_positive_sounds_negative()
            of_positives = log_odds[(classes.codes == self.place_) & ~np.isnan(log_odds)]
            self.threshold_ = _threshold_for_sensitivity(expit(of_positives), self.sensitivity)
        line = self.fit_.line
        self.cut_ = float((logit(self.threshold_) - line.intercept) / line.slope)
        return self

    @property
    def positive_(self) -> Hashable:
        """The class that a high score indicates."""
        return self.classes_.tolist()[self.place_]

    def _orient_target(
        self, numbers: np.ndarray, target: np.ndarray, directions: np.ndarray
    ) -> np.ndarray:
        """Unless the user named it, the positive class is the one that the directions point to."""
        if self.positive is not None or np.isnan(directions).all():
            return target
        ranks = pd.DataFrame(numbers).rank(pct=True)
        covariances = (target - target.mean()) @ filled((ranks - ranks.mean()).to_numpy())
        if np.nansum(covariances * directions) >= 0:
            return target
        self.place_ = 1 - self.place_
        return 1 - target

    def _warn_if_positive_sounds_negative(self) -> None:
        if self.positive is None and re.match(r"(0|false|no|non?_.*)$", plain(self.positive_)):
            warn(
                f"The sensitivity is for finding {self.positive_!r}, taken as the positive class. "
                "If you meant the other, name it as positive=."
            )

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        risks = expit(self._linear_predictor(X, average=logit(self.usual_)))
        if self.place_ == 1:
            return np.column_stack([1 - risks, risks])
        return np.column_stack([risks, 1 - risks])

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Classify as positive each row whose probability is at least `threshold_`.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, 2)
            The output of `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index of each row's class in `classes_`.
        """
        is_positive = probabilities[:, self.place_] >= self.threshold_ - 1e-12
        return np.where(is_positive, self.place_, 1 - self.place_)

    def _describe_prediction(self, patient: Any) -> tuple[Any, str]:
        probabilities = self.predict_proba(patient)
        label = self.classes_.tolist()[self.decide(probabilities)[0]]
        risk = percent(probabilities[0, self.place_])
        threshold = percent(self.threshold_)
        return label, f"{label} (probability of {self.positive_} {risk}, threshold {threshold})"


def _threshold_for_sensitivity(risks: np.ndarray, sensitivity: float) -> float:
    """Choose a threshold from the risks of n positive patients.

    A new positive patient is equally likely to fall in any of the n + 1 intervals that they define,
    so the k-th lowest risk has an expected sensitivity of 1 − k / (n + 1).
    """
    check_number("sensitivity", sensitivity, 0.01, 1)
    n = len(risks)
    k = int((n + 1) * (1 - sensitivity) + 1e-9)
    if k == 0:
        warn(
            f"A sensitivity of {sensitivity:.0%} cannot be assured with "
            f"{counted(n, 'positive patient')}. The threshold finds all of them, which gives an "
            f"expected sensitivity of {n / (n + 1):.1%}."
        )
    return float(np.sort(risks)[np.clip(k, 1, n) - 1])


class WOWARegressor(RegressorMixin, WOWAModel):
    """Regressor that predicts a number, such as the AHI, by a straight line through a WOWA score.

    Predictions stay within the range of the training outcomes. `WOWAClassifier` describes how
    answers are read, and gives more detail on each parameter.

    Parameters
    ----------
    importance : list, dict or callable, default=None
        The expert's importance of each variable. By default, all are equal.
    curves : str, list or dict, default=None
        The expert's reliability curve for each variable. By default, all are even.
    weights : list, default=None
        The expert's rank weights, from the largest value down. By default, all are equal.
    directions : list or dict, default=None
        For each variable, 1 if the outcome rises with it and -1 if it falls. By default, learned.
    ranges : list or dict, default=None
        For each variable, the low and high ends of its scale. By default, learned.
    learner : {"optimiser", "genetic"}, Genetic or None, default="optimiser"
        How to learn the weights. None keeps the expert's.
    shrinkage : float, default=2.0
        How strongly the learned weights are pulled toward the expert's. 0 uses the data alone.
    calibrate : bool, default=True
        Whether to cross-validate in five folds, to correct predictions that are too extreme.
    random_state : int or None, default=0
        The seed of the genetic algorithm.

    Attributes
    ----------
    importance_, directions_ : Series
        The importance and the direction of each variable in use.
    curves_ : DataFrame
        The five weights of each variable's reliability curve.
    weights_ : ndarray
        The rank weights.
    loss_ : float
        The loss that the learner reached, per patient.
    history_ : DataFrame or None
        The "best" and the "mean" loss of each generation of the genetic algorithm.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> clinic = make_apnea()  # simulated
    >>> model = WOWARegressor().fit(clinic.X, clinic.frame["ahi"])
    >>> model.importance_.nlargest(2).index.tolist()  # the most important questions
    ['pauses', 'neck']
    """

    def __init__(
        self,
        importance: ByVariable | Callable[..., ByVariable] | None = None,
        curves: ByVariable | None = None,
        weights: ColumnLike | None = None,
        *,
        directions: ByVariable | None = None,
        ranges: ByVariable | None = None,
        learner: str | Genetic | None = "optimiser",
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

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Learn the scales, the weights and the line.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers: numbers, labels or missing values.
        y : Series or array
            The numeric outcome of each patient.

        Returns
        -------
        WOWARegressor
            This model, fitted.
        """
        outcomes = numeric_outcome(y, as_frame(X))
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, outcomes)
        # In this unit the outcome varies about as much as log odds do, so `shrinkage` has about the
        # same effect as in the classifier.
        self.unit_ = outcomes.std() / 2 or 1
        self.limits_ = inward((outcomes.min(), outcomes.max()), outcomes)
        self._fit_wowa(X, y, outcomes / self.unit_, binary=False)
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the outcome.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the units of the outcome.
        """
        check_is_fitted(self)
        predicted = self._linear_predictor(X, average=self.usual_) * self.unit_
        return predicted.clip(*self.limits_)

    def _describe_prediction(self, patient: Any) -> tuple[Any, str]:
        number = float(self.predict(patient)[0])
        return number, f"predicts {number:.3g}"
