"""What the WOWA classifier and regressor share."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from toolkit.aggregation import choquet
from toolkit.aggregation.learning import Genetic, Line, Problem, Weights, optimise
from toolkit.aggregation.scaling import Reading, Scaling, read
from toolkit.aggregation.weights import as_curves, bend, by_variable, shares
from toolkit.runtime.budget import check_memory
from toolkit.runtime.threads import serial_algebra
from toolkit.tables.checks import as_frame, check_choice, check_number, warn
from toolkit.tables.encoding import Encoder
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.explanation import Explanation, answer_text, one_row
from toolkit.tables.ordering import content_codes
from toolkit.tables.wording import listed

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
        (score,), (weights,), _ = choquet.parts(values, importance, choquet.pieces(ranks[None]))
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
