"""The report's sections, in the order of a paper."""

import platform
from collections.abc import Hashable, Mapping
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from toolkit import charts, evaluation
from toolkit.datasets import Dataset
from toolkit.evaluation import Evaluation
from toolkit.report import markup, models, sites
from toolkit.report.markup import heading, paragraph
from toolkit.studies import Validation, table_one
from toolkit.studies.characteristics import column_titles, number_text
from toolkit.studies.study import StudyResults
from toolkit.studies.validation import METRIC_TITLES, decimals_for, describe_context, estimate_text
from toolkit.tables.binning import quantile_cuts
from toolkit.tables.checks import FEWEST_SHOWN, check_choice
from toolkit.tables.wording import counted, interval_text

if TYPE_CHECKING:
    import altair as alt

_LIBRARIES = [
    "clinical-mining-toolkit",
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "statsmodels",
    "numba",
]
_FLOW = {
    "rows_left_out": "Rows left out",
    "patients_left_out": "Patients left out",
    "rows": "Rows remaining",
    "patients": "Patients remaining",
}


def html(
    data: Dataset,
    validation: Validation,
    pictures: "Mapping[str, alt.TopLevelMixin] | None" = None,
    *,
    final: str | None = None,
    code: str = "",
    patients: bool = False,
) -> str:
    """Write up a study: the summary, the flow, Table 1, the methods, the results and the model.

    The page repeats every warning and exclusion. It has no script and loads nothing. It holds no
    patient's row or id, unless `patients` asks for them.

    Parameters
    ----------
    data : Dataset
        The cohort, as from `studies.prepare`.
    validation : Validation
        The models' results on that cohort, from `studies.validate`.
    pictures : dict, optional
        Further charts, by heading.
    final : str, optional
        The model to fit on all patients and show in full. By default it is the first that can be
        read whole, or else the baseline. It is never chosen by its results.
    code : str, optional
        The lines of Python that gave the results.
    patients : bool, default=False
        Whether to list each patient's id, outcome and held-out prediction.

    Returns
    -------
    str
        The page. Save it as UTF-8.

    Examples
    --------
    >>> import re
    >>> from toolkit import datasets, studies
    >>> data = datasets.load_wdbc()
    >>> page = html(data, studies.validate(data.X, data.y, n_repeats=1))
    >>> re.findall("<h2>(.*)</h2>", page)[:5]
    ['Summary', 'Cohort', 'Table 1. Characteristics of the patients', 'Methods', 'Results']
    """
    if final is None:
        baseline, *others = validation.models
        readable = (name for name in others if models.is_readable(validation.models[name]))
        final = next(readable, baseline)
    check_choice("model", final, validation.models)
    titles = column_titles(data.frame, data.dictionary)  # type: ignore[arg-type]

    title = f"Predicting {titles[data.label]}"
    if data.simulated:
        title += " in simulated patients"
    write = partial(_body, data, validation, final, titles, pictures or {}, code, patients)
    return markup.page(title, markup.with_pictures(write))


def _body(
    data: Dataset,
    validation: Validation,
    final: str,
    titles: models.Titles,
    pictures: "Mapping[str, alt.TopLevelMixin]",
    code: str,
    patients: bool,
) -> str:
    results = _results(validation, final)  # first, so that its pictures are drawn meanwhile
    parts = [
        heading("Summary"),
        _summary(data, validation, final, titles),
        _warnings(data, validation),
        heading("Cohort"),
        _cohort(data, validation),
        heading("Table 1. Characteristics of the patients"),
        _characteristics(data, validation, titles),
        heading("Methods"),
        _methods(validation),
        heading("Results"),
        results,
        heading(f"The final model: {final}"),
        paragraph(_fitted_on(validation)),
        models.in_full(validation, final, titles),
    ]
    for title, chart in pictures.items():
        parts += [heading(title), markup.images(chart)]
    if patients:
        parts += [heading("Predictions"), _predictions(validation)]
    parts += [heading("Software"), _versions(), markup.code_block(code)]
    return "".join(parts)


def _subgroup(validation: Validation) -> str:
    return validation.study.subgroup if isinstance(validation, StudyResults) else ""


def _fitted_on(validation: Validation) -> str:
    subgroup = _subgroup(validation)
    if subgroup:
        return (
            f"It was fitted only on the subgroup ({subgroup}). The results above estimate how "
            "well it will do on new patients of that subgroup, and on no others."
        )
    return (
        "It was fitted on the whole cohort. The results above estimate how well it will do on new "
        "patients."
    )


def _summary(data: Dataset, validation: Validation, final: str, titles: models.Titles) -> str:
    result = validation.evaluations[final]
    truth = result.held_out.truth
    cohort = counted(result.n_patients, "patient", simulated=data.simulated)
    if result.n_sites is not None:
        cohort += f" at {counted(result.n_sites, 'site')}"
    n_variables = validation.cohorts[final].X.shape[1]
    sentences = [
        f"We predicted “{titles[data.label]}” from {counted(n_variables, 'variable')}, and tested "
        f"the predictions on {cohort}."
    ]
    if _subgroup(validation):
        sentences.insert(0, f"This study is only of a subgroup ({_subgroup(validation)}).")

    if result.positive is None:
        metric = "mae"
        layout = decimals_for(validation.figures["value"].max())
        median, low, high = map(number_text, np.quantile(truth, [0.5, 0.25, 0.75]))
        sentences.append(
            f"Its median was {median} (quartiles {low} to {high}), and always predicting that has "
            f"a mean absolute error of {result.metrics.at['baseline_mae', 'value']:{layout}}."
        )
    else:
        metric = "auc"
        layout = ".3f"
        unit = "patients" if len(truth) == result.n_patients else "rows"
        sentences.append(
            f"It was “{result.positive}” in {truth.sum():,} {unit} ({truth.mean():.1%})."
        )

    figures = validation.figures.loc[final]
    name = "an AUC" if metric == "auc" else "a mean absolute error"
    where = "held-out patients" if result.n_sites is None else "sites that it was not trained on"
    finding = f"On {where}, the final model ({final}) had {name} of "
    finding += estimate_text(figures.loc[metric], layout)
    if "slope" in figures.dropna().index:
        finding += f" and a calibration slope of {interval_text(*figures.loc['slope'])}"
    sentences.append(f"{finding}.")
    for (model, other), row in validation.differences.xs(metric, level="metric").iterrows():
        if model == final:
            verdict = "no clear difference"
            if row["p"] < 0.05:
                verdict = "better" if (row["value"] > 0) == (metric == "auc") else "worse"
            difference = estimate_text(row, layout)
            sentences.append(f"Against {other}, the difference was {difference}: {verdict}.")
    if result.positive is not None:  # whether the cohort is large enough
        baseline = validation.baseline
        sentences.append(
            describe_context(validation.cohorts[baseline], validation.evaluations[baseline])
        )
    sentences.append("All intervals are 95% confidence intervals.")
    return paragraph(*sentences) + paragraph(
        "This is for research. It is not a medical device, and no other cohort was tested."
    )


def _quartiles(values: np.ndarray) -> str:
    median, low, high = map(number_text, np.quantile(values, [0.5, 0.25, 0.75]))
    return f"{median} ({low} to {high})"


def _warnings(data: Dataset, validation: Validation) -> str:
    warnings = list(dict.fromkeys([*data.warnings, *validation.warnings]))
    n_validated = len(validation.cohorts[validation.baseline].y)
    if n_validated != len(data.frame):
        warnings.append(
            f"The flow and Table 1 describe {len(data.frame):,} rows, but the models were given "
            f"{n_validated:,}. Select rows with Dataset.among, so that both agree."
        )
    if not warnings:
        return ""
    return f'<div class="warnings">{heading("Warnings", 3)}{markup.bullets(warnings)}</div>'


def _cohort(data: Dataset, validation: Validation) -> str:
    flow = data.flow
    texts = flow[list(_FLOW)].map("{:,}".format).rename(columns=_FLOW)
    result = validation.evaluations[validation.baseline]
    untested = ""
    if result.n_patients < flow["patients"].iloc[-1]:
        untested = f"The given folds test {result.n_patients:,} of these patients."
    n_complete = data.X.notna().all(axis=1).sum()
    return (
        markup.table(texts, "Step")
        + paragraph(data.description)
        + paragraph(
            f"{n_complete:,} of the {len(data.frame):,} rows have no missing value. No row was "
            "left out for a missing predictor.",
            untested,
        )
    )


def _characteristics(data: Dataset, validation: Validation, titles: models.Titles) -> str:
    groups = False if data.by is None else data.groups
    X = data.X
    if validation.site_column is not None and validation.site_column in X:
        X = X.astype({validation.site_column: "category"})  # its numbers are only codes
    if validation.positive is None:
        X.insert(0, data.label, data.y)
        result = table_one(X, None, groups, labels=titles)
    else:
        outcome = data.y.rename(None)
        if not all(isinstance(label, str) for label in outcome.unique()):
            outcome = outcome.rename(titles[data.label])  # a bare 0 or 1 would say nothing
        result = table_one(X, outcome, groups, labels=titles)

    # A variable of one row keeps that row, and one of several levels gets a heading above them.
    shared = result.shared
    per_variable = shared.columns.intersection(["Missing", "Standardised difference"])
    rows = []
    for variable, levels in shared.groupby(level="variable", sort=False):
        levels = levels.droplevel("variable")
        first_level = levels.index[0]
        if len(levels) == 1:
            label = (
                variable if first_level == "median (quartiles)" else f"{variable}: {first_level}"
            )
            rows.append(levels.set_axis([label]))
            continue
        rows.append(levels[per_variable][:1].set_axis([variable]))
        rows.append(levels.drop(columns=per_variable).rename(markup.indented))
    texts = pd.concat(rows).reindex(columns=shared.columns).fillna("")
    return paragraph(result.summary) + markup.table(texts, "Variable")


def _methods(validation: Validation) -> str:
    descriptions = [
        f"{name}: {models.in_a_sentence(model)}." for name, model in validation.models.items()
    ]
    for name in validation.rivals:
        descriptions.append(
            f"{name}: an existing score, which was not refitted. It was scored on "
            f"{validation.evaluations[name].basis}"
        )
    design = paragraph(
        "Every prediction is for a patient that the model was not trained on. All models were "
        "given the same folds, and all scaling, imputation and tuning took place inside the "
        f"training folds. {validation.baseline} is the baseline.",
    )
    analysis = [
        "Intervals allow for the number of patients, however many rows each has.",
        "Models are compared by paired tests, on the patients that both have a prediction for. The "
        "p values are not adjusted for multiple testing.",
    ]
    if validation.evaluations[validation.baseline].n_sites is not None:
        analysis.insert(
            1, "Those of all sites together also allow for the differences between sites."
        )
    if validation.positive is not None:
        analysis.append(
            "Accuracy, sensitivity and specificity are at each model's own threshold, which by "
            "default is a risk of 50%. A calibration slope under 1 means that the risks are too "
            "extreme, and an intercept under 0 that they are too high."
        )
    return design + markup.bullets(descriptions) + paragraph(*analysis)


def _results(validation: Validation, final: str) -> str:
    results = validation.evaluations
    metrics = validation._metrics_as_text()
    gains = [METRIC_TITLES["auc_gain"], METRIC_TITLES["mae_gain"]]  # they have their own table
    metrics = metrics.drop(gains, errors="ignore").T
    parts = [paragraph(validation.summary)]
    classification = metrics.columns.intersection(["Accuracy", "Sensitivity", "Specificity"])
    parts.append(markup.table(metrics.drop(columns=classification), "Model"))
    if len(classification):
        parts += [heading("Classification", 3), markup.table(metrics[classification], "Model")]
    parts.append(heading("Paired comparisons", 3))
    parts.append(markup.table(validation._differences_as_text(), "Comparison"))

    if validation.positive is None:
        parts += [heading(f"Calibration: {final}", 3), _observed_by_prediction(results[final])]
    else:
        parts.append(markup.images(charts.roc_curves(results)))
    if results[final].by_site is not None:
        parts.append(sites.section(validation, final))
    for name, result in results.items():
        if result.held_out.are_risks:
            calibration = charts.calibration(evaluation.calibration(result))
            net_benefit = charts.decision_curve(evaluation.decision_curve(result))
            parts.append(heading(f"Calibration and net benefit: {name}", 3))
            parts.append(markup.images(calibration, net_benefit))
    return "".join(parts)


def _observed_by_prediction(result: Evaluation) -> str:
    """Give the outcome in bands of the prediction, since a scatter plot would show each patient."""
    predictions = result.predictions
    predicted = predictions["predicted"].to_numpy()
    n_bands = int(np.clip(result.n_patients // 20, 1, 10))
    rows = {}
    for _, band in predictions.groupby(
        np.searchsorted(quantile_cuts(predicted, n_bands), predicted)
    ):
        if len(band) >= FEWEST_SHOWN:
            rows[number_text(band["predicted"].median())] = (
                f"{len(band):,}",
                _quartiles(band["true"]),
            )
    texts = pd.DataFrame(list(rows.values()), list(rows), ["Rows", "Observed, median (quartiles)"])
    return markup.table(texts, "Predicted, median")


def _predictions(validation: Validation) -> str:
    first = validation.evaluations[validation.baseline].predictions
    column = "predicted" if validation.positive is None else "score"
    texts: dict[Hashable, pd.Series] = {"Outcome": first["true"]}
    for name in validation.models:
        texts[name] = validation.evaluations[name].predictions[column].map("{:.3f}".format)
    return markup.table(pd.DataFrame(texts), "Patient")


def _versions() -> str:
    libraries = [f"{name} {metadata.version(name)}" for name in _LIBRARIES]
    return paragraph(f"Python {platform.python_version()}, {', '.join(libraries)}.")
