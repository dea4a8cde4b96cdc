"""Checks that new rows use the same units and codes as the table that a model was fitted on.

A different population is not a change, so a shift in a column's values never counts by itself.
Each rule looks for the signature of one kind of change. docs/models.md lists them.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Self

import numpy as np

from toolkit.tables.checks import SettingError, warn
from toolkit.tables.encoding import Encoder, UnseenLevels
from toolkit.tables.levels import as_number
from toolkit.tables.wording import counted, listed

# Numbers that often stand for "unknown". Model files store a proportion for each, in this order.
CODES = np.array([0, -1, -9, -99, -999, -9999, 9, 99, 888, 999, 9999, 99999], dtype=float)

_TRAINING_SAMPLE = 2000  # evenly spaced rows that are summarised
_NEW_SAMPLE = 600  # evenly spaced new rows that are examined
_FEWEST_TRAINING_VALUES = 20  # fewer do not show what is usual in a column
_FEWEST_NEW_VALUES = 5  # fewer may be extreme patients, so they draw a warning at most
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_LARGEST_FACTOR_OF_AN_END = 14  # safely below the 18 between the units of glucose
_POUNDS_PER_KILOGRAM = 2.2046
_WEIGHT = re.compile(r"weight|gewicht|peso|poids|(?<![a-z])(wt|kg|lbs?)(?![a-z])", re.IGNORECASE)
# Tests whose units differ by no more than sick patients do, with the factors between the units.
_SMALL_FACTORS = (
    (re.compile(r"(?i)h[aä]?e?moglobin(?!.?a1c)|(?<![a-z])hg?b(?![a-z]|.?a1c)"), (1.611,)),
    (re.compile(r"(?i)harnstoff|(?<![a-z])(urea|bun)(?![a-z])"), (2.801, 6.006)),
)
_HIGHEST_MEDIAN_IN_MMOL = 12  # of either test, in mmol/L

# The columns that may change, where () stands for all of them.
_allowed: ContextVar[tuple[tuple[Hashable, ...], ...]] = ContextVar("allowed", default=())


@contextmanager
def allow_changed_columns(*columns: Hashable) -> Iterator[None]:
    """Let models predict from columns that look as if their unit or coding has changed.

    Use it in a `with` statement when you know that the values are right. It applies to every
    model that this thread calls meanwhile: fitted or loaded, in a Pipeline or in `evaluate_fitted`.

    Parameters
    ----------
    *columns : hashable
        The names of the columns to accept. With none, all columns are accepted.

    Examples
    --------
    >>> import pandas as pd
    >>> from toolkit import trees
    >>> X = pd.DataFrame({"dose": range(10, 50)})
    >>> model = trees.C45Classifier().fit(X / 10, [0] * 19 + [1, 0] + [1] * 19)
    >>> model.predict(X)
    Traceback (most recent call last):
    toolkit.tables.checks.SettingError: Column 'dose' seems to have changed its unit: ...
    >>> with allow_changed_columns("dose"):
    ...     model.predict(X)[:3].tolist()
    [1, 1, 1]
    """
    token = _allowed.set((*_allowed.get(), columns))
    try:
        yield
    finally:
        _allowed.reset(token)


def may_change(name: Hashable) -> bool:
    return any(not columns or name in columns for columns in _allowed.get())


class TrainingSummary(NamedTuple):
    """What was usual in the numeric training columns. Each field has an entry for each column.

    Model files hold it, so it is rounded: extremes outward to one significant digit, and the
    rest to two. The fields from `smallest` on describe the positive values, which a unit scales.
    """

    position: np.ndarray  # in the table
    n_values: np.ndarray
    missing: np.ndarray  # the proportion of rows
    codes: np.ndarray  # the proportion of the values that equal each of `CODES`
    whole: np.ndarray  # whether all values are whole numbers
    minimum: np.ndarray
    low: np.ndarray  # the 5th percentile
    high: np.ndarray  # the 95th percentile
    smallest: np.ndarray
    small: np.ndarray  # the smallest but for 1 in 500, which may be typing errors
    median: np.ndarray
    iqr: np.ndarray  # the interquartile range
    large: np.ndarray
    largest: np.ndarray

    @classmethod
    def learn(cls, encoder: Encoder, values: np.ndarray) -> Self:
        """Summarise encoded training values, columns × rows."""
        is_number = np.array([column.kind == "number" for column in encoder.columns])
        sample = np.ascontiguousarray(values[:, evenly_spaced(values.shape[1], _TRAINING_SAMPLE)])
        n_values = np.count_nonzero(sample == sample, axis=1)
        position = np.flatnonzero(is_number & (n_values >= _FEWEST_TRAINING_VALUES))
        n_values = n_values[position]
        ordered = np.fmin(sample[position], np.inf)  # missing values sort last, and sort quickly
        ordered.sort(axis=1)
        n_positive = n_values - np.count_nonzero(ordered <= 0, axis=1)

        def quantiles(levels: list[float], among_last: np.ndarray) -> np.ndarray:
            from_top = np.rint(np.outer(1 - np.array(levels), among_last - 1)).astype(int)
            return ordered[np.arange(len(ordered)), n_values - 1 - from_top.clip(0)]

        minimum, low, high = quantiles([0, 0.05, 0.95], n_values)
        positive = quantiles([0, 0.002, 0.25, 0.5, 0.75, 0.998, 1], n_positive)
        smallest, small, first, median, third, large, largest = positive
        is_whole = ordered == np.rint(ordered)  # which holds for the missing values too
        n_codes = np.zeros((len(position), len(CODES)))
        for index, code in enumerate(CODES):
            in_range = (minimum <= code) & (code <= largest)
            n_codes[in_range, index] = np.count_nonzero(ordered[in_range] == code, axis=1)
        return cls(
            position,
            n_values,
            np.round(1 - n_values / sample.shape[1], 2),
            np.round(n_codes / n_values[:, None], 3),
            is_whole.all(axis=1),
            _significant(minimum, 1, np.floor),
            _significant(low, 2, np.floor),
            _significant(high, 2, np.ceil),
            *_significant(np.array([smallest, small]), 1, np.floor),
            *_significant(np.array([median, third - first]), 2, np.rint),
            *_significant(np.array([large, largest]), 1, np.ceil),
        )

    def select(self, index: int | np.ndarray) -> Self:
        """Take some of the columns or, with an integer, the figures of one."""
        return type(self)(*(field[index] for field in self))

    def proportion(self, code: float) -> np.ndarray:
        """The proportion of the values that equal one of `CODES`."""
        return self.codes[..., CODES.tolist().index(code)]


def evenly_spaced(n_rows: int, most: int = _NEW_SAMPLE) -> slice | np.ndarray:
    """Choose at most so many rows, one from each of as many equal stretches of the table."""
    if n_rows <= most:
        return slice(None)
    stretch = np.arange(most)
    # The offset varies, or a table of three visits each could give only first visits.
    offset = (stretch * _GOLDEN_RATIO) % 1
    return ((stretch + offset) * (n_rows / most)).astype(np.intp)


def _significant(values: np.ndarray, digits: int, rounding: np.ufunc) -> np.ndarray:
    """Round to so many significant digits, with np.floor, np.ceil or np.rint."""
    size = np.where(np.abs(values) < 1e-300, 1, np.abs(values))
    exponent = np.floor(np.log10(size)) - digits + 1
    multiples = rounding(np.round(values / 10.0**exponent, 9))
    return np.where(exponent < 0, multiples / 10.0**-exponent, multiples * 10.0**exponent)


class NewRowCheck:
    """Refuses new rows in which a column has plainly changed, and warns where one may have.

    Without a `summary` it refuses nothing. The levels of `id_columns` are expected to be new.
    """

    def __init__(
        self, encoder: Encoder, summary: TrainingSummary | None, id_columns: Sequence[Hashable]
    ) -> None:
        self.names = encoder.names
        self.id_columns = id_columns
        self.screen = None if summary is None else _Screen(self.names, summary)

    def run(self, sample: np.ndarray, unseen: list[UnseenLevels]) -> None:
        """Check evenly spaced encoded rows, and the unseen levels of all rows."""
        doubts = [_describe_unseen(levels) for levels in unseen]
        changes: dict[Hashable, str] = {}
        if self.screen is not None:
            for levels in unseen:
                name = levels.column.name
                if name not in self.id_columns and not may_change(name) and _is_recoded(levels):
                    changes[name] = (
                        f"coding: it held {listed(levels.column.levels, 4)} in training, and now "
                        f"holds {listed([*levels.matched, *levels.levels], 4)}"
                    )
            for usual in self.screen.suspects(sample):
                name = self.names[usual.position]
                if may_change(name):
                    continue
                change = _numeric_change(name, sample[usual.position], usual)
                if change:
                    changes[name] = change
                doubts += _describe_stray_values(name, sample[usual.position], usual)
                doubts += _describe_shift(name, sample[usual.position], usual)
        if changes:
            raise SettingError(_describe_changes(changes), settings=["allow_changed_columns"])
        for doubt in doubts:
            warn(doubt)


class _Screen:
    """Picks out the few columns worth examining, since the rules take longer than a prediction."""

    def __init__(self, names: list[Hashable], summary: TrainingSummary) -> None:
        self.summary = summary
        self.lowest = np.where(summary.low > 0, summary.small, summary.minimum)[:, None]
        self.highest = summary.large[:, None]
        self.smallest = summary.small[:, None]
        # The codes that lie inside a column's range are counted too.
        in_range = (self.lowest <= CODES) & (self.highest >= CODES)
        beyond_most = (2 * summary.high - summary.low)[:, None] < CODES
        is_watched = in_range & (summary.codes < 0.1) & ((CODES <= 0) | (CODES >= 99) | beyond_most)
        self.code_columns, code_indices = np.nonzero(is_watched)
        self.codes = CODES[code_indices, None]
        self.code_limits = np.maximum(0.01, 5 * summary.codes[is_watched])
        # In these columns another unit stays within the training range.
        overlaps = [
            _is_weight(names[i]) or bool(_small_factors(names[i])) for i in summary.position
        ]
        self.units_overlap = np.array(overlaps, dtype=bool)

    def suspects(self, sample: np.ndarray) -> list[TrainingSummary]:
        """Give the columns in which over 1% of the values are outside the range, or are a code."""
        values = np.ascontiguousarray(sample[self.summary.position])
        is_outside = (values < self.lowest) | (values > self.highest)
        is_outside |= (values > 0) & (values < self.smallest)
        is_code = values[self.code_columns] == self.codes
        always_examined = self.units_overlap & (sample.shape[1] >= _FEWEST_NEW_VALUES)
        if not (is_outside.any() or is_code.any() or always_examined.any()):
            return []
        n_values = _count_by_row(values == values)
        is_suspect = _count_by_row(is_outside) > 0.01 * n_values
        has_code = _count_by_row(is_code) > self.code_limits * n_values[self.code_columns]
        is_suspect[self.code_columns[has_code]] = True
        is_suspect |= always_examined & (n_values > 0)
        return [self.summary.select(index) for index in np.flatnonzero(is_suspect).tolist()]


def _count_by_row(mask: np.ndarray) -> np.ndarray:
    return np.add.reduce(mask.view(np.uint8), axis=1, dtype=np.uint16)  # faster than sum


def _describe_changes(changes: dict[Hashable, str]) -> str:
    names = list(changes)
    found = [f"Column {name!r} seems to have changed its {changes[name]}." for name in names[:5]]
    if len(names) > 5:
        found.append(f"So do {listed(names[5:])}.")
    return (
        f"{' '.join(found)} The predictions would be wrong. Convert the values to match the "
        "training table, with NaN for a missing value. If they are right as they are, predict "
        f"inside `with evaluation.allow_changed_columns({listed(names, len(names))}):`."
    )


def _describe_unseen(unseen: UnseenLevels) -> str:
    return (
        f"Column {unseen.column.name!r} has {listed(unseen.levels, 5)} in "
        f"{counted(unseen.n_rows, 'row')}, which the model did not see in training. It saw "
        f"{listed(unseen.column.levels, 5)}. These rows are predicted from their other columns. "
        "If it is another name for a known level, replace it."
    )


def _is_recoded(unseen: UnseenLevels) -> bool:
    """Tell whether all levels are new, or numbered levels have all moved up or down by one."""
    known = unseen.column.levels
    if unseen.n_rows + unseen.n_matched_rows < max(_FEWEST_NEW_VALUES, min(len(known), 30)):
        return False
    if not unseen.matched:
        return len(unseen.levels) > 1  # one new level can be a new ward or hospital
    now = [as_number(level) for level in [*unseen.matched, *unseen.levels]]
    numbers = [number for number in now if number is not None]
    before = {as_number(level) for level in known}
    is_shifted = any({number + step for number in numbers} == before for step in (1, -1))
    return len(numbers) == len(now) and is_shifted


def _numeric_change(name: Hashable, values: np.ndarray, usual: TrainingSummary) -> str | None:
    """Say how one numeric column has changed, if it plainly has."""
    in_order = values[~np.isnan(values)]
    known = np.sort(in_order)
    is_sorted = known[0] < known[-1] and (
        (in_order == known).all() or (in_order[::-1] == known).all()
    )
    positive = known[known > 0]
    return (
        _other_temperature_scale(known, usual)
        or _new_missing_code(known, len(values), usual)
        or _renumbered(known, usual)
        or _other_unit(name, positive, usual, is_sorted)
        or _mixed_units(positive, usual)
    )


def _other_temperature_scale(values: np.ndarray, usual: TrainingSummary) -> str | None:
    """Body temperatures in Celsius and in Fahrenheit do not overlap, so one patient can tell."""
    if usual.low >= 32 and usual.high <= 42 and usual.median >= 36:
        before, now, lowest, highest, one_is_enough = "Celsius", "Fahrenheit", 86, 113, True
    elif usual.low >= 90 and 98 <= usual.median <= 102 and usual.high <= 108:
        # An oxygen saturation has much the same values, but none above 100.
        before, now, lowest, highest = "Fahrenheit", "Celsius", 30, 43
        one_is_enough = bool(usual.high > 100)
    else:
        return None
    count = np.count_nonzero((values >= lowest) & (values <= highest))
    if count >= max(3, 0.05 * len(values)) or (one_is_enough and count == len(values)):
        return (
            f"unit: it looked like degrees {before} in training, and {count:,} of "
            f"{counted(len(values), 'value')} examined look like degrees {now}"
        )
    return None


def _new_missing_code(values: np.ndarray, n_rows: int, usual: TrainingSummary) -> str | None:
    """Look for a code for "unknown" that is at least ten times as common as it was in training."""
    counts = np.searchsorted(values, CODES, "right") - np.searchsorted(values, CODES, "left")
    proportions = counts / len(values)
    spikes = (counts >= 3) & (proportions >= 0.02) & (proportions >= 10 * usual.codes)
    for code, count, proportion in zip(
        CODES[spikes], counts[spikes], proportions[spikes], strict=True
    ):
        if _cannot_be_measured(code, count, values, usual) or (
            len(values) == n_rows and _replaces_missing(code, count, values, usual)
        ):
            return (
                f"coding: {proportion:.0%} of its values are {code:g}, which looks like a code for "
                f"a missing value (most training values were {usual.low:g} to {usual.high:g})"
            )
    return None


def _replaces_missing(code: float, count: int, values: np.ndarray, usual: TrainingSummary) -> bool:
    """Tell whether a code that could be a real value has taken the missing values' place."""
    others = values[values != code]
    if count < 10 or usual.missing < 0.02 or len(others) == 0:
        return False
    if code > 0 and (code < 99 or len(np.unique(others)) < 20):  # as in a few patients' visits
        return False
    as_common = max(usual.missing / 2, 0.05) <= count / len(values) <= 2 * usual.missing + 0.1
    # A subgroup of low or high values has no missing ones either.
    spans_the_range = others[0] <= (usual.low + usual.high) / 2 <= others[-1]
    return bool(as_common and spans_the_range)


def _cannot_be_measured(
    code: float, count: int, values: np.ndarray, usual: TrainingSummary
) -> bool:
    """Tell whether a code stands apart from the training values and from the other new values."""
    width = usual.high - usual.low
    if code == 0:
        never_zero = usual.minimum >= 0 and usual.proportion(0) < 0.005
        far_from_zero = usual.low > width / 10
        is_count = usual.whole and usual.small <= 2
        expected_in_training = usual.n_values * count / len(values)
        n_near_zero = np.count_nonzero((values != 0) & (values < usual.small))
        stands_apart = expected_in_training >= 3 and n_near_zero < count / 2
        return bool(never_zero and far_from_zero and not is_count and stands_apart)
    if abs(code) > 99:  # it must be more common than the measurements near it
        nearby = values[(np.abs(values - code) < abs(code) / 5) & (values != code)]
        return count > 2 * np.unique(nearby, return_counts=True)[1].max(initial=0)
    if code < 0:
        beyond_training = usual.low >= 0 or code < usual.low - width
        neighbours = (values < min(usual.low, 0)) & ~np.isin(values, CODES)
    else:
        beyond_training = code > usual.high + width
        neighbours = (values > (usual.high + code) / 2) & ~np.isin(values, CODES)
    return bool(beyond_training and np.count_nonzero(neighbours) < count / 2)


def _renumbered(values: np.ndarray, usual: TrainingSummary) -> str | None:
    """Look for a few numbered categories that have all moved by one, such as 0/1 to 1/2."""
    span = usual.largest - usual.minimum
    # Both ends must have been common, or a sicker population could lose one and gain another.
    common_ends = usual.n_values >= 100 and (usual.low, usual.high) == (
        usual.minimum,
        usual.largest,
    )
    if not usual.whole or not (span == 1 or (common_ends and 1 < span <= 5)):
        return None
    if len(values) < (_FEWEST_NEW_VALUES if span == 1 else 30) or (values % 1).any():
        return None
    for step in (1, -1):
        lowest, highest = usual.minimum + step, usual.largest + step
        new_end = highest if step == 1 else lowest
        within = lowest <= values[0] and values[-1] <= highest
        if within and np.mean(values == new_end) >= (0.01 if span == 1 else 0.04):
            return (
                f"coding: it ran from {usual.minimum:g} to {usual.largest:g} in training, and now "
                f"runs from {values[0]:g} to {values[-1]:g}"
            )
    return None


class _Scaling(NamedTuple):
    """How a batch's positive values compare with the training values multiplied by one factor."""

    median: float
    factor: float  # by which the median has risen or fallen
    same_spread: bool  # whether the interquartile range has been multiplied by it too
    same_shape: bool  # whether both tails have as well
    is_out_of_range: bool  # whether it is too far from the training values for a subgroup

    @classmethod
    def of(cls, values: np.ndarray, usual: TrainingSummary) -> Self | None:
        """Compare sorted values, if there are enough of them."""
        if len(values) < _FEWEST_NEW_VALUES or usual.median <= 0:
            return None
        ranks = np.rint(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * (len(values) - 1)).astype(int)
        low, first_quartile, median, third_quartile, high = values[ranks]
        ratio = median / usual.median
        factor = max(ratio, 1 / ratio)
        if ratio > 1:
            n_outside = np.count_nonzero(values > usual.largest)
            n_rare = np.count_nonzero(values > usual.large)
        elif usual.low >= 0:
            n_outside = np.count_nonzero(values < usual.smallest)
            n_rare = np.count_nonzero(values < usual.small)
        else:
            return None

        # A subgroup can have a very different median, above all in a skewed column such as
        # troponin, but it stays within the training range.
        skew = usual.iqr / usual.median
        is_large_factor = factor >= max(6, 6 * skew**2, usual.high / usual.median)
        by_chance = 0.04 + 12 / usual.n_values  # a small training table has a narrow range
        many_outside = n_outside >= max(5, by_chance * len(values))
        leaves_range = many_outside or n_rare >= max(4, 0.7 * len(values))

        # With a smaller factor, the spread must have been multiplied by it too.
        spread = (third_quartile - first_quartile) / ratio
        same_spread = len(values) >= 10 and usual.iqr / 1.6 <= spread <= usual.iqr * 1.6
        could_be_older = usual.median >= 15 and ratio > 1 and median <= 110
        is_disjoint = factor >= 2 and n_rare >= 0.8 * len(values) and not could_be_older
        is_out_of_range = (is_large_factor and leaves_range) or (same_spread and is_disjoint)

        # Unlike the highest or the lowest patients, values in another unit keep both tails.
        has_lower_tail = (median - low) / ratio >= (usual.median - usual.low) / 2
        has_upper_tail = (high - median) / ratio >= (usual.high - usual.median) / 3
        same_shape = same_spread and has_lower_tail and has_upper_tail
        return cls(median, factor, same_spread, same_shape, bool(is_out_of_range))

    def is_near(self, factor: float) -> bool:
        return bool(abs(np.log(self.factor / factor)) < 0.15)


def _other_unit(
    name: Hashable, values: np.ndarray, usual: TrainingSummary, is_sorted: bool
) -> str | None:
    """Look for sorted positive values that have all been multiplied by one factor."""
    scaling = _Scaling.of(values, usual)
    if scaling is None:
        return None
    # Pounds and kilograms overlap, so only the column's name and the shape can tell.
    is_adult_weight = _is_weight(name) and 45 <= min(scaling.median, float(usual.median)) <= 120
    in_pounds = is_adult_weight and scaling.is_near(_POUNDS_PER_KILOGRAM) and scaling.same_shape
    # A batch that comes in order may be one end of a sorted table, which has another shape.
    may_be_one_end = (
        is_sorted and scaling.factor < _LARGEST_FACTOR_OF_AN_END and not scaling.same_shape
    )
    if in_pounds or (scaling.is_out_of_range and not may_be_one_end):
        return (
            f"unit: its median is {scaling.median:.4g}, against about {usual.median:g} in training"
        )
    return None


def _describe_shift(name: Hashable, values: np.ndarray, usual: TrainingSummary) -> list[str]:
    """Word a warning for values that are either in another unit or those of unusual patients."""
    scaling = _Scaling.of(np.sort(values[values > 0]), usual)
    if scaling is None:
        return []
    could_be_mmol = min(scaling.median, float(usual.median)) <= _HIGHEST_MEDIAN_IN_MMOL
    is_near = any(map(scaling.is_near, _small_factors(name)))
    is_known_factor = is_near and could_be_mmol and scaling.same_spread
    if not (scaling.is_out_of_range or is_known_factor):
        return []
    return [
        f"Column {name!r} has a median of {scaling.median:.4g}, against about {usual.median:g} in "
        "training. Check its unit, unless these patients are that unusual. It is used as it is."
    ]


def _mixed_units(values: np.ndarray, usual: TrainingSummary) -> str | None:
    """Look for a large part of the values far outside the range of a sizeable training table."""
    if usual.n_values < 100 or usual.median <= 0 or usual.low < 0:
        return None
    too_large = values > max(2 * usual.largest, 10 * usual.median)
    too_small = values < min(usual.smallest / 2, usual.median / 10)
    count = max(np.count_nonzero(too_large), np.count_nonzero(too_small))
    if count >= max(_FEWEST_NEW_VALUES, 0.15 * len(values)):
        return (
            f"unit in some rows: {count / len(values):.0%} of its values are far outside the "
            f"training range, which was within {usual.smallest:g} to {usual.largest:g}"
        )
    return None


def _describe_stray_values(name: Hashable, values: np.ndarray, usual: TrainingSummary) -> list[str]:
    """Word a warning for values that look wrong, in a batch too small to be sure of a change."""
    known = values[~np.isnan(values)]
    if len(known) >= _FEWEST_NEW_VALUES or usual.median <= 0:
        return []
    is_code = (known[:, None] == CODES[(CODES < 0) | (CODES >= 99)]).any(axis=1)
    stray = is_code & (known < usual.minimum) & ((usual.minimum >= 0) | (known < -1))
    stray |= is_code & (known > max(usual.largest, 2 * usual.high - usual.low))
    is_narrow = usual.high <= 3 * usual.low  # as albumin is, and creatinine is not
    stray |= known > max(3 * usual.largest, (6 if is_narrow else 30) * usual.median)
    if usual.low > 0:
        stray |= (known > 0) & (known < min(usual.small / 3, usual.median / 10))
    if usual.whole and usual.largest - usual.minimum == 1:
        stray |= (known < usual.minimum) | (known > usual.largest)
    if not stray.any():
        return []
    return [
        f"Column {name!r} has {listed(np.unique(known[stray]))}, and most training values were "
        f"{usual.low:g} to {usual.high:g}. Check its unit, and that it is not a code for a "
        "missing value. It is used as it is."
    ]


def _is_weight(name: Hashable) -> bool:
    return _WEIGHT.search(str(name)) is not None


def _small_factors(name: Hashable) -> tuple[float, ...]:
    return next((factors for test, factors in _SMALL_FACTORS if test.search(str(name))), ())
