"""What a model file can hold: each kind's lasting name, its class, and the fields that it stores.

This table is the format. A field that is not named here is never written, so what a model keeps
about its training rows stays out by default. Classes load on first use, and only from this table.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """A field that ends in `_` is learned, and one marked `?` may be absent.

    The others are given to the constructor.
    """

    home: str
    fields: str

    @property
    def cls(self) -> Any:
        module, name = self.home.rsplit(".", 1)
        return getattr(import_module(module, "toolkit"), name)

    def names(self, learned: bool, optional: bool = True) -> list[str]:
        names = [name.rstrip("?") for name in self.fields.split() if optional or name[-1] != "?"]
        return [name for name in names if name.endswith("_") == learned]


_TABLE = "encoder_ n_features_in_ feature_names_in_? simulated_"
_CLASSES = f"{_TABLE} classes_ precedence_"
_C45 = f"min_cases criterion group_levels costs class_weight {_CLASSES} costs_"
_TREE = "fitted_ n_nodes_ n_leaves_"
_WOWA = (
    "importance curves weights directions ranges learner shrinkage calibrate random_state "
    "used_ readings_ usual_ fit_ loss_"
)
_FLAT = (
    "estimator by time mixed_labels random_state flattening_ scale_ classes_ precedence_ "
    "estimator_ n_features_in_ flat_columns_ blank_"
)

KINDS = {
    "c45": Kind(
        ".trees.C45Classifier",
        f"confidence prune max_leaves teacher windows random_state {_C45} {_TREE}",
    ),
    "c45_rules": Kind(
        ".trees.C45RulesClassifier",
        f"confidence windows random_state {_C45} list_ estimates_ rules_",
    ),
    "boosted_c45": Kind(
        ".trees.BoostedC45Classifier", f"n_estimators learning_rate max_depth {_C45} start_ trees_"
    ),
    "id3": Kind(".trees.ID3Classifier", f"n_bins {_CLASSES} {_TREE} edges_ bins_ columns_"),
    "regression_tree": Kind(".trees.RegressionTree", f"max_depth min_share {_TABLE} {_TREE}"),
    "forest": Kind(
        ".trees.ForestClassifier",
        "n_estimators max_features min_cases importance threshold positive random_state "
        f"{_CLASSES} place_ positive_ used_ paired_ max_features_ woods_ oob_error_ importances_?",
    ),
    "ibk": Kind(".neighbors.IBkClassifier", f"n_neighbors {_CLASSES} space_ points_ codes_"),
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
        f"estimator by min_cases {_TABLE} classes_? overall_ clusterer_ models_ sizes_",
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
    "design_matrix": Kind(".evaluation.DesignMatrix", f"{_TABLE} statistics_ sources_"),
    "pipeline": Kind("sklearn.pipeline.Pipeline", "steps"),
    "logistic_regression": Kind(
        "sklearn.linear_model.LogisticRegression",
        "C max_iter classes_ coef_ intercept_ n_features_in_ feature_names_in_?",
    ),
    # The parts of models.
    "column": Kind(".tables.encoding.Column", "name kind levels binned zone"),
    "encoder": Kind(".tables.encoding.Encoder", "columns named"),
    "space": Kind(".tables.distance.Space", "columns low span caps"),
    "coordinates": Kind(
        ".tables.coordinates.Coordinates",
        "encoder lookups names sources centre spread deviation used",
    ),
    "tree": Kind(".trees._tree.Tree", "column threshold first_child n_children counts groups"),
    "fitted_tree": Kind(".trees._predict.FittedTree", "tree estimates shares"),
    "woods": Kind(".trees._predict.Ensemble", "fitted roots grouping"),
    "rule": Kind(".trees.rules.Rule", "conditions label"),
    "condition": Kind(".trees._tree.Condition", "column levels threshold above"),
    "grid": Kind(".clustering._base.Grid", "rows columns hexagonal"),
    "whitening": Kind(".clustering._base.Whitening", "axes spreads precision"),
    "flattening": Kind(".flattening.Flattening", "method column columns random_state"),
    "genetic": Kind(".aggregation.Genetic", "population generations crossover mutation"),
    "wowa_fit": Kind(".aggregation.estimators.Fit", "scaling weights line history"),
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
    alike = (name for name, kind in KINDS.items() if kind.home.endswith(f".{cls.__name__}"))
    return next((name for name in alike if KINDS[name].cls is cls), None)
