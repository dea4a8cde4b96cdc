"""Models for a reader: each method in a sentence, and a fitted model in full."""

import inspect
from collections.abc import Hashable, Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline

from toolkit import charts
from toolkit.charts.theme import in_words
from toolkit.regression import AdditiveClassifier, AdditiveRegressor, PointsClassifier
from toolkit.report import markup
from toolkit.studies import Validation
from toolkit.studies.characteristics import MOST_LEVELS, number_text
from toolkit.tables.checks import FEWEST_SHOWN, as_frame
from toolkit.tables.design import DesignMatrix
from toolkit.tables.explanation import answer_text
from toolkit.tables.wording import counted, interval_text, percent
from toolkit.trees import C45RulesClassifier

Titles = Mapping[Hashable, str]

_ADDITIVE = (
    "a generalised additive model, with a penalised curve for each number, and an effect for each "
    "level and for a missing value"
)
_METHODS = {
    "AdditiveClassifier": _ADDITIVE,
    "AdditiveRegressor": f"{_ADDITIVE}, on the log scale if the outcome is skewed",
    "PointsClassifier": "a score of whole points for yes/no items, to imitate an additive model",
    "C45Classifier": "a C4.5 decision tree, which takes missing values as they are",
    "RiskTreeClassifier": "a small decision tree, grown on the risks of an additive model",
    "C45RulesClassifier": "a list of rules, simplified from a C4.5 decision tree",
    "ID3Classifier": "an ID3 decision tree, with numbers cut at quantiles",
    "BoostedC45Classifier": "an ensemble of boosted C4.5 decision trees",
    "ForestClassifier": "a random forest, which takes missing values as they are",
    "RegressionTree": "a regression tree, which takes missing values as they are",
    "IBkClassifier": "a vote of the nearest neighbours",
    "WOWAClassifier": "a weighted ordered weighted average (WOWA) of the variables",
    "DesignMatrix": (
        "standardised numbers, a 0/1 column for each level, and the training median with a 0/1 "
        "indicator in place of a missing number"
    ),
    "LogisticRegression": "penalised logistic regression",
    "ColumnTransformer": "a selection or transformation of the columns",
    "Ridge": "linear regression with a ridge penalty",
    "MLPClassifier": "a neural network",
    "MLPRegressor": "a neural network",
    "GridSearchCV": "a grid search, repeated inside each training fold",
    "RandomizedSearchCV": "a random search, repeated inside each training fold",
}
_NOT_OF_THE_METHOD = {
    "random_state",
    "n_jobs",
    "verbose",
    "verbose_feature_names_out",
    "max_iter",
    "positive",
}
_CURVES_IN_A_PICTURE = 12
_MOST_NODES_DRAWN = 40
_SECONDS_PER_DAY = 86_400


def in_a_sentence(model: Any) -> str:
    """Say what a model is, with the settings that differ from its defaults."""
    if isinstance(model, Pipeline):
        *steps, last = (step for _, step in model.steps if hasattr(step, "get_params"))
        inputs = ", then ".join(map(in_a_sentence, steps))
        return f"{in_a_sentence(last)}, on {inputs}" if steps else in_a_sentence(last)

    name = type(model).__name__
    text = _METHODS.get(name, f"{name}, from {type(model).__module__.partition('.')[0]}")
    defaults = inspect.signature(type(model)).parameters
    settings = []
    for setting, value in model.get_params(deep=False).items():
        if setting in _NOT_OF_THE_METHOD or setting not in defaults:
            continue
        is_default = repr(value) == repr(defaults[setting].default)  # as text, since NaN != NaN
        if hasattr(value, "get_params"):
            settings.append(f"its {setting} is {in_a_sentence(value)}")
        elif isinstance(value, Number | str | tuple | dict) and not is_default:
            settings.append(f"{setting} = {value}")
    return f"{text} ({'; '.join(settings)})" if settings else text


def _is_linear(model: Any) -> bool:
    return (
        isinstance(model, Pipeline)
        and len(model) == 2
        and isinstance(model[0], DesignMatrix)
        and isinstance(model[1], LogisticRegression | LinearRegression | Ridge)
    )


def is_readable(model: Any) -> bool:
    """Tell whether a model of this kind can be printed in full."""
    is_ours = isinstance(model, AdditiveClassifier | AdditiveRegressor | PointsClassifier)
    return (
        is_ours
        or _is_linear(model)
        or hasattr(model, "nodes")
        or isinstance(model, C45RulesClassifier)
    )


def in_full(validation: Validation, name: str, titles: Titles) -> str:
    """Fit a model on all patients, and write it out."""
    too_large = markup.paragraph(
        "This model cannot be read whole. Validation.final_model fits it, to be saved and shared."
    )
    if not is_readable(validation.models[name]):
        return too_large
    model: Any = validation.final_model(name)
    cohort = validation.cohorts[name]
    if isinstance(model, AdditiveClassifier | AdditiveRegressor):
        return _additive(model, titles)
    if _is_linear(model):
        if cohort.classes is None:
            return _linear(model, cohort.X, titles, None)
        if len(cohort.classes.labels) > 2:
            return too_large
        is_second = cohort.positive_index(validation.positive) == 1
        return _linear(model, cohort.X, titles, 1 if is_second else -1)

    used = set(model.used_columns_)
    if any(len(c.levels) > MOST_LEVELS for c in model.encoder_.columns if c.name in used):
        return markup.paragraph(
            f"The model is withheld: it uses a column of over {MOST_LEVELS} levels, which may be "
            "names."
        )
    if isinstance(model, PointsClassifier):
        return markup.images(charts.points_card(model, titles))
    if hasattr(model, "nodes"):
        return _tree(model, titles, validation.positive)
    return markup.images(charts.rules(model, names=titles, positive=validation.positive))


def _additive(model: Any, titles: Titles) -> str:
    """Draw every curve, and list the effects of the levels."""
    effects = model.effects_
    if "class" in effects:
        effects = effects[effects["class"] == model.positive_class_]
    knots = effects.loc[effects["kind"] == "curve", "variable"].value_counts()
    curves = [name for name in model.importances_.index if knots.get(name, 0) > 2]

    if is_regressor(model):
        scale = "the outcome"
        if model.scale_ == "log":
            offset = f" plus {number_text(model.offset_)}" if model.offset_ else ""
            scale = f"the logarithm of the outcome{offset}"
        intercept = model.intercept_
    else:
        scale = f"the log odds of {model.positive_class_}"
        intercept = np.ravel(model.intercept_)
        intercept = intercept[list(model.classes_).index(model.positive_class_) % len(intercept)]
    parts = [
        markup.paragraph(
            f"To predict {scale}, add one effect for each variable to the intercept of "
            f"{intercept:.3f}. The variables with the largest effects come first."
        )
    ]
    for first in range(0, len(curves), _CURVES_IN_A_PICTURE):
        chart = charts.effect_curves(model, titles, variables=curves[first:][:_CURVES_IN_A_PICTURE])
        parts.append(markup.images(chart))

    levels = effects[~effects["variable"].isin(curves)]
    rank = {name: index for index, name in enumerate(model.importances_.index)}
    levels = levels.sort_values("variable", key=lambda names: names.map(rank), kind="stable")
    shown = levels[levels["patients"] >= FEWEST_SHOWN]
    if len(shown):
        values = shown.groupby("variable", sort=False)["value"].agg(frozenset)
        flags = {name for name, own in values.items() if own - {"missing"} == {0, 1}}
        labels = [
            f"{in_words(name, titles)}: "
            + answer_text(bool(value) if name in flags and value != "missing" else value)
            for name, value in zip(shown["variable"], shown["value"], strict=True)
        ]
        texts = [interval_text(*row) for row in shown[["effect", "low", "high"]].to_numpy()]
        parts.append(markup.table(pd.DataFrame({"Effect (95% interval)": texts}, labels), "Level"))
    if len(shown) < len(levels):
        parts.append(markup.paragraph(f"Levels of under {FEWEST_SHOWN} patients are withheld."))
    return "".join(parts)


def _linear(model: Pipeline, X: Any, titles: Titles, sign: int | None) -> str:
    """List a regression's terms in the user's units. `sign` gives the positive class's log odds."""
    design, regression = model
    coefficients = np.ravel(regression.coef_) * (sign or 1)
    intercept = np.ravel(regression.intercept_)[0] * (sign or 1)
    n_rows = (design.transform(X) != 0).sum(axis=0)
    n_known = as_frame(X).count().to_numpy()
    rows = []
    for output, name in enumerate(design.get_feature_names_out()):
        position = design.sources_[output]
        column = design.encoder_.columns[position]
        term = in_words(column.name, titles)
        coefficient = coefficients[output]
        is_first_output = output == np.searchsorted(design.sources_, position)
        if position in design.statistics_ and is_first_output:
            median, deviation, _ = design.statistics_[position]
            is_time = column.kind in ("date", "duration")
            coefficient *= (_SECONDS_PER_DAY if is_time else 1) / deviation
            centre = number_text(median) if column.kind == "number" else "the median"
            term += f", per {'day' if is_time else 'unit'} above {centre}"
            size = n_known[position]
        else:
            term += name.removeprefix("" if design.encoder_.named else "x").removeprefix(
                str(column.name)
            )
            size = n_rows[output]
        if size >= FEWEST_SHOWN:
            rows.append((term, coefficient))

    terms = pd.DataFrame([("Intercept", intercept), *rows], columns=["term", "b"]).set_index("term")
    texts = pd.DataFrame({"Coefficient": terms["b"].map(number_text)})
    if sign is not None:
        texts["Odds ratio"] = ["", *np.exp(terms["b"].iloc[1:]).map("{:.3f}".format)]
    note = markup.paragraph(
        f"To predict the {'outcome' if sign is None else 'log odds'}, add the terms that apply to "
        "the intercept. A penalty shrinks the coefficients, so they have no intervals.",
        f"Terms of under {FEWEST_SHOWN} patients are withheld."
        if len(rows) < len(coefficients)
        else "",
    )
    return note + markup.table(texts, "Term")


def _tree(model: Any, titles: Titles, positive: Hashable) -> str:
    """Draw a tree, or list one that is too long for a page. Tiny branches stay folded."""
    nodes = model.nodes()
    smallest_branch = nodes[nodes["cases"] > 0].groupby("parent")["cases"].min()
    opened = {node for node in nodes.index if smallest_branch.get(node, 0) >= FEWEST_SHOWN}
    visible = {nodes.index[0]}
    for node, parent in nodes["parent"].items():  # a parent comes before its children
        if parent in visible and parent in opened:
            visible.add(node)
    shown = nodes[nodes.index.isin(visible)]
    note = ""
    if len(shown) < len(nodes):
        note = markup.paragraph(
            f"The tree has {counted(model.n_leaves_, 'leaf', 'leaves')}. A split with a branch of "
            f"under {FEWEST_SHOWN} patients is withheld."
        )
    if len(shown) <= _MOST_NODES_DRAWN:
        chart = charts.tree(model, unfolded=opened, names=titles, positive=positive)
        return note + markup.images(chart)

    texts = pd.DataFrame({"Patients": shown["cases"].map("{:,.0f}".format)})
    if is_regressor(model):
        texts["Prediction"] = shown["prediction"].map(number_text)
    else:
        texts[f"Risk of {positive}"] = shown[f"p({positive})"].map(percent)
    texts.index = pd.Index(map(markup.indented, shown["condition"], shown["depth"]))
    return note + markup.table(texts, "Branch")
