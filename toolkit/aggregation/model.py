"""What the WOWA classifier and regressor share.

`WOWAModel._fit_wowa` gives the steps of fitting.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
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
from toolkit.tables.encoding import Encoder, UnseenLevels
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.explanation import Explanation, answer_text, one_row
from toolkit.tables.new_patients import evenly_spaced
from toolkit.tables.ordering import content_codes
from toolkit.tables.types import RowLike, TableLike
from toolkit.tables.wording import listed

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
        answered = np.flatnonzero(~_unanswered_rows(frame, numbers, "are left out of the fit"))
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
        _unanswered_rows(as_frame(X), values, "get the training patients' average")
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


def _unanswered_rows(frame: pd.DataFrame, numbers: np.ndarray, consequence: str) -> np.ndarray:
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
