"""The format of model files: the kinds of model and of value, and the fields that each stores.

A field that is not named here is never written, so whatever a model keeps about its training rows
stays out by default. Classes are imported on first use, and only from these tables.
"""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from importlib import import_module
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd


class Kind(NamedTuple):
    """A class that a file can hold, and the names of its stored fields.

    A field that ends in `_` is learned by `fit`, and the others are given to the constructor.
    A field marked `?` may be absent.
    """

    path: str
    fields: str

    @property
    def cls(self) -> Any:
        """The class itself."""
        module, name = self.path.rsplit(".", 1)
        return getattr(import_module(module, "toolkit"), name)

    @property
    def settings(self) -> list[str]:
        """The fields that are given to the constructor."""
        return [name for name in self.fields.replace("?", "").split() if not name.endswith("_")]

    @property
    def learned(self) -> list[str]:
        """The fields that `fit` sets."""
        return [name for name in self.fields.replace("?", "").split() if name.endswith("_")]

    @property
    def required(self) -> set[str]:
        """The fields that a fitted model always has."""
        return {name for name in self.fields.split() if not name.endswith("?")}


_TABLE = "encoder_ training_summary_ n_features_in_ feature_names_in_? simulated_"
_CLASSES = f"{_TABLE} classes_ precedence_ positive_class_"
_C45 = f"min_cases criterion group_levels costs class_weight {_CLASSES} costs_"
_TREE = "fitted_ n_nodes_ n_leaves_"
_CLASS_TREE = f"{_TREE} smoothing_"
_WOWA = (
    "importance curves weights directions ranges learner shrinkage calibrate random_state "
    "used_ readings_ usual_ fit_ loss_"
)
_FLAT = (
    "estimator by time mixed_labels random_state flattening_ scale_ classes_ precedence_ "
    "estimator_ n_features_in_ flat_columns_ blank_ encoder_ training_summary_ positive_class_"
)

KINDS = {
    "c45": Kind(
        ".trees.C45Classifier",
        "confidence prune max_leaves teacher windows smoothing positive random_state "
        f"{_C45} {_CLASS_TREE}",
    ),
    "risk_tree": Kind(
        ".trees.RiskTreeClassifier",
        f"max_leaves min_share smoothing costs positive {_CLASSES} costs_ {_CLASS_TREE}",
    ),
    "c45_rules": Kind(
        ".trees.C45RulesClassifier",
        f"confidence windows smoothing positive random_state {_C45} list_ estimates_ rules_",
    ),
    "boosted_c45": Kind(
        ".trees.BoostedC45Classifier",
        f"n_estimators learning_rate max_depth calibrate random_state {_C45} start_ trees_",
    ),
    "id3": Kind(
        ".trees.ID3Classifier", f"n_bins smoothing {_CLASSES} {_CLASS_TREE} edges_ bins_ columns_"
    ),
    "regression_tree": Kind(".trees.RegressionTree", f"max_depth min_share {_TABLE} {_TREE}"),
    "forest": Kind(
        ".trees.ForestClassifier",
        "n_estimators max_features min_cases calibrate importance threshold positive random_state "
        f"{_CLASSES} place_ positive_ used_ paired_ max_features_ woods_ smoothing_ calibration_ "
        "oob_error_ importances_?",
    ),
    "additive_classifier": Kind(
        ".regression.AdditiveClassifier", f"directions n_variables positive {_CLASSES} fit_"
    ),
    "additive_regressor": Kind(
        ".regression.AdditiveRegressor",
        f"directions n_variables scale {_TABLE} fit_ scale_ offset_",
    ),
    "points": Kind(".regression.PointsClassifier", f"n_items positive {_CLASSES} cards_"),
    "ibk": Kind(
        ".neighbors.IBkClassifier",
        f"n_neighbors smoothing {_CLASSES} smoothing_ space_ points_ codes_",
    ),
    "som": Kind(
        ".clustering.SOM",
        "shape n_epochs scale grid training start radius n_clusters random_state "
        f"{_TABLE} coordinates_ shape_ grid_ history_ hits_",
    ),
    "fuzzy_cmeans": Kind(
        ".clustering.FuzzyCMeans",
        f"n_clusters m norm max_iter tol n_init random_state {_TABLE} coordinates_ whitening_ m_ "
        "points_ cluster_centers_ n_iter_ converged_ partition_coefficient_ partition_entropy_ "
        "xie_beni_",
    ),
    "condorcet": Kind(
        ".clustering.CondorcetClustering",
        f"max_clusters agreement n_bins n_init random_state {_TABLE} cuts_ votes_ criterion_ "
        "n_clusters_",
    ),
    "local_models": Kind(
        ".clustering.LocalModels",
        f"estimator by min_cases {_TABLE} classes_? positive_class_? overall_ clusterer_ models_ "
        "sizes_",
    ),
    "wowa_classifier": Kind(
        ".aggregation.WOWAClassifier",
        f"threshold sensitivity positive {_WOWA} {_CLASSES} place_ threshold_ cut_",
    ),
    "wowa_regressor": Kind(".aggregation.WOWARegressor", f"{_WOWA} {_TABLE} unit_ limits_"),
    "flattened": Kind(".flattening.FlattenedClassifier", f"method column columns {_FLAT}"),
    "complexity_search": Kind(
        ".studies.ComplexitySearch", f"measure n_best max_columns extremes sample? {_FLAT} search_"
    ),
    "lvq": Kind(
        ".evaluation.LVQClassifier",
        f"n_prototypes n_epochs rate random_state {_CLASSES} design_ prototypes_ owners_",
    ),
    "elm": Kind(
        ".evaluation.ELMClassifier",
        f"n_hidden ridge random_state {_CLASSES} design_ inward_ biases_ outward_",
    ),
    "recalibrated": Kind(
        ".evaluation.calibration.RecalibratedClassifier",
        "slope estimator_ classes_ positive_class_ n_rows_ simulated_ intercept_ slope_",
    ),
    "design_matrix": Kind(
        ".evaluation.DesignMatrix",
        f"max_levels? {_TABLE} statistics_ sources_ common_levels_? positive_class_",
    ),
    "pipeline": Kind("sklearn.pipeline.Pipeline", "steps"),
    "logistic_regression": Kind(
        "sklearn.linear_model.LogisticRegression",
        "C max_iter classes_ coef_ intercept_ n_features_in_ feature_names_in_?",
    ),
    "prepared": Kind(
        ".studies.PreparedModel",
        "estimator preparation name positive estimator_ predictors_ n_patients_ simulated_ "
        "subgroup_",
    ),
    # The parts of models.
    "preparation": Kind(
        ".studies.prepared.Preparation",
        "label by ids kinds decimal codes categories sources flattening unchanging tests ranges",
    ),
    "column": Kind(".tables.encoding.Column", "name kind levels binned zone exact"),
    "encoder": Kind(".tables.encoding.Encoder", "columns named"),
    "training_summary": Kind(
        ".tables.new_patients.TrainingSummary",
        "position n_values missing codes whole minimum low high smallest small median iqr large "
        "largest",
    ),
    "space": Kind(".tables.distance.Space", "columns low span caps"),
    "coordinates": Kind(
        ".tables.coordinates.Coordinates",
        "encoder lookups names sources centre spread deviation used",
    ),
    "tree": Kind(".trees._tree.Tree", "column threshold first_child n_children counts groups"),
    "fitted_tree": Kind(".trees._predict.FittedTree", "tree estimates shares"),
    "woods": Kind(".trees._predict.Ensemble", "fitted roots grouping"),
    "calibration": Kind(".trees._calibrate.Calibration", "slope intercepts"),
    "rule": Kind(".trees.rules.Rule", "conditions label"),
    "condition": Kind(".trees._tree.Condition", "column levels threshold above"),
    "additive_fit": Kind(".regression._curves.AdditiveFit", "intercepts curves"),
    "curve": Kind(".regression._curves.Curve", "term effects errors counts"),
    "term": Kind(".regression._terms.Term", "position knots is_nominal is_yes_no"),
    "card": Kind(".regression.points.Card", "items points risks counts"),
    "item": Kind(
        ".regression._items.Item", "position threshold levels negated if_missing is_yes_no"
    ),
    "grid": Kind(".clustering._base.Grid", "rows columns hexagonal"),
    "whitening": Kind(".clustering._base.Whitening", "axes spreads precision"),
    "flattening": Kind(".flattening.Flattening", "method column columns random_state"),
    "genetic": Kind(".aggregation.Genetic", "population generations crossover mutation"),
    "wowa_fit": Kind(".aggregation.model.Fit", "scaling weights line history"),
    "wowa_reading": Kind(".aggregation.learning.Reading", "column levels ordered"),
    "wowa_scaling": Kind(".aggregation.learning.Scaling", "zero one risks"),
    "wowa_weights": Kind(".aggregation.learning.Weights", "importance ranks curves"),
    "wowa_line": Kind(".aggregation.learning.Line", "intercept slope loss"),
}

# What a fitted model knows of each training row, so that a loaded one can say why it lacks it.
OF_EACH_ROW = {
    "forest": ("oob_votes_",),
    "som": ("cells_", "labels_"),
    "fuzzy_cmeans": ("memberships_", "labels_"),
    "condorcet": ("labels_",),
}

HOLD_ROWS = {
    "ibk": "IBkClassifier keeps every training row",
    "lvq": "LVQClassifier starts from training rows, and a prototype that never moved is still one",
}


def kind_of(value: Any) -> str | None:
    """The kind of exactly this class. A subclass may behave otherwise, so it has none."""
    cls = type(value)
    alike = (name for name, kind in KINDS.items() if kind.path.endswith(f".{cls.__name__}"))
    return next((name for name in alike if KINDS[name].cls is cls), None)


_SPELLINGS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def _array_parts(array: np.ndarray) -> list[Any]:
    order: Any = "F" if np.isfortran(array) else "C"  # sums can round differently in the other
    flat = array.ravel(order)
    values: list[Any] = (flat.astype(np.int64) if array.dtype.kind in "mM" else flat).tolist()
    if array.dtype.kind == "f":
        for index in np.flatnonzero(~np.isfinite(flat)):
            values[index] = _SPELLINGS[str(values[index])]
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    return [dtype, list(array.shape), order, values]


def _array(dtype: str, shape: list[int], order: Any, values: list[Any]) -> np.ndarray:
    flat = np.fromiter(values, object) if dtype == "object" else np.array(values, dtype)
    return flat.reshape(shape, order=order)


def _index(names: list[Any], values: np.ndarray) -> pd.Index:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(values, names=names)
    return pd.Index(values, name=names[0], tupleize_cols=False)


def _frame(index: pd.Index, columns: pd.Index, values: list[np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


def _timestamp(utc: str, unit: Any, zone: Any) -> pd.Timestamp:
    moment = pd.Timestamp(utc).as_unit(unit)
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


def _timestamp_parts(value: Any) -> list[Any]:
    moment = pd.Timestamp(value)
    return [str(moment.to_datetime64()), moment.unit, moment.tz]


def _duration_parts(value: Any) -> list[Any]:
    span = pd.Timedelta(value)
    return [int(span.to_timedelta64().astype(np.int64)), span.unit]


class ValueKind(NamedTuple):
    """A type of value that JSON lacks, which is stored as simpler values."""

    classes: Any
    fields: str
    take_apart: Callable[[Any], list[Any]]
    build: Callable[..., Any]


# A value takes the first kind that matches it.
VALUES = {
    "float": ValueKind(float, "value", lambda v: [_SPELLINGS[str(v)]], float),
    "tuple": ValueKind(tuple | range, "items", lambda v: [[*v]], tuple),
    "dict": ValueKind(dict, "items", lambda v: [[[*pair] for pair in v.items()]], dict),
    "array": ValueKind(np.ndarray, "dtype shape order values", _array_parts, _array),
    "index": ValueKind(pd.Index, "names values", lambda v: [[*v.names], v.to_numpy()], _index),
    "series": ValueKind(
        pd.Series,
        "name index values",
        lambda v: [v.name, v.index, v.to_numpy()],
        lambda name, index, values: pd.Series(values, index, name=name),
    ),
    "frame": ValueKind(
        pd.DataFrame,
        "index columns values",
        lambda v: [v.index, v.columns, [column.to_numpy() for _, column in v.items()]],
        _frame,
    ),
    "missing": ValueKind(type(pd.NA) | type(pd.NaT), "", lambda v: [], lambda: pd.NA),
    "interval": ValueKind(
        pd.Interval,
        "left right closed",
        lambda v: [v.left, v.right, v.closed],
        pd.Interval,
    ),
    "timestamp": ValueKind(
        dt.datetime | np.datetime64, "utc unit zone", _timestamp_parts, _timestamp
    ),
    "duration": ValueKind(
        dt.timedelta | np.timedelta64, "count unit", _duration_parts, pd.Timedelta
    ),
    "date": ValueKind(dt.date, "value", lambda v: [v.isoformat()], dt.date.fromisoformat),
    "time": ValueKind(dt.time, "value", lambda v: [v.isoformat()], dt.time.fromisoformat),
    "period": ValueKind(pd.Period, "start freq", lambda v: [v.start_time, v.freqstr], pd.Period),
    "zone": ValueKind(ZoneInfo, "name", lambda v: [v.key], ZoneInfo),
    "offset": ValueKind(dt.timezone, "ahead", lambda v: [v.utcoffset(None)], dt.timezone),
    "decimal": ValueKind(Decimal, "value", lambda v: [str(v)], Decimal),
    "bytes": ValueKind(bytes, "hex", lambda v: [v.hex()], bytes.fromhex),
}
