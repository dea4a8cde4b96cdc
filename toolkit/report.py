"""One page to take away, which opens with no network."""

import platform
from collections.abc import Mapping
from html import escape
from importlib import metadata
from typing import Any

import pandas as pd

from toolkit import charts, evaluation
from toolkit.charts.gateway import picture
from toolkit.datasets import Dataset
from toolkit.studies import Validation
from toolkit.tables.checks import FEWEST_SHOWN
from toolkit.tables.encoding import kind_of
from toolkit.tables.roles import find_roles

__all__ = ["html"]

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 Arial, sans-serif; color: #1a1a1a; max-width: 900px; margin: 2em auto; }}
table {{ border-collapse: collapse; font-size: 14px; }}
th, td {{ padding: 3px 10px; border-bottom: 1px solid #e8e8e8; text-align: left; }}
img {{ max-width: 100%; vertical-align: top; }}
pre {{ background: #f5f5f5; padding: 1em; white-space: pre-wrap; }}
</style></head><body><h1>{title}</h1>{body}</body></html>"""
_LIBRARIES = [
    "clinical-mining-toolkit",
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "statsmodels",
    "numba",
]
MOST_LEVELS = 20  # text with more may be names, and is not spelled out


def html(
    data: Dataset,
    validation: Validation,
    pictures: Mapping[str, Any] | None = None,
    *,
    code: str = "",
    patients: bool = False,
) -> str:
    """The cohort, its gaps, the methods, the results with intervals, pictures and versions.

    It holds no patient's row or id, unless `patients` asks for each one's held-out prediction.

    Parameters
    ----------
    data, validation : as from `studies.prepare` and `studies.validate`
    pictures : further charts, by heading
    code : the lines that gave the results

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> data = datasets.load_wdbc()
    >>> "Calibration slope" in html(data, studies.validate(data.X, data.y, n_repeats=1))
    True
    """
    results = validation.evaluations
    models = "".join(
        f"<li>{escape(name)}: <code>{escape(repr(model))}</code></li>"
        for name, model in validation.models.items()
    )
    sections = {
        "Cohort": _text(repr(data).removeprefix("Real data: "))
        + _text(_COHORT)
        + _table(_cohort(data)),
        "Missing data": _missing(data.X),
        "Methods": _text(_METHODS)
        + f"<ul>{models}</ul>"
        + f"<pre>{escape(code)}</pre>" * bool(code),
        "Results": validation._repr_html_() + _image(charts.roc_curves(results)),
    }
    for name, result in results.items():
        curve = charts.decision_curve(evaluation.decision_curve(result))
        sections[name] = _image(charts.calibration(evaluation.calibration(result))) + _image(curve)
    sections |= {heading: _image(chart) for heading, chart in (pictures or {}).items()}
    if patients:
        each = {name: result.predictions for name, result in results.items()}
        sections["Predictions"] = _table(pd.concat(each, axis=1))
    versions = {"Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in _LIBRARIES}
    sections["Versions"] = _text(", ".join(map(" ".join, versions.items())) + ".")
    body = "".join(f"<h2>{escape(heading)}</h2>{part}" for heading, part in sections.items())
    title = f"Predicting {data.label}" + " in simulated patients" * data.simulated
    warning = _text("For research. This is not a medical device, and no other cohort was tested.")
    return _PAGE.format(title=escape(title), body=warning + body)


_COHORT = (
    f"Numbers are medians with quartiles, and categories show their commonest level. A figure from "
    f"under {FEWEST_SHOWN} patients is withheld."
)
_METHODS = (
    "Every figure comes from patients that the model was not trained on, in stratified folds that "
    "all models share. Intervals are 95%, clustered by patient. Classes were not rebalanced, and "
    "no setting was tuned unless a search is listed. Sensitivity and specificity are of each "
    "model's own calls. Logistic regression has a ridge penalty, and fills a number's gaps with "
    "the training median beside a 0/1 column that marks them. Trees take gaps as they are."
)


def _text(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def _table(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(border=0, float_format="{:.3f}".format, na_rep="–")


def _image(chart: Any) -> str:
    output, sizes = picture(chart.to_dict())
    words, width = escape(output["text/plain"]), sizes["image/png"]["width"]
    return f'<img alt="{words}" width="{width}" src="data:image/png;base64,{output["image/png"]}">'


def _cohort(data: Dataset) -> pd.DataFrame:
    X = data.X.drop(columns=find_roles(data.X, groups=data.groups).withheld)
    parts = {"All": X} | {f"{data.label}: {k}": v for k, v in X.groupby(data.y)}
    table = pd.DataFrame(
        index=X.columns, columns=[f"{k} (n = {len(v):,})" for k, v in parts.items()]
    )
    for name, cells in X.items():
        table.loc[name] = _describe(cells, [part[name].dropna() for part in parts.values()])
    return table.rename_axis(None)


def _describe(whole: pd.Series, parts: list[pd.Series]) -> list[str]:
    """The first part is all patients."""
    kind = kind_of(whole)
    if kind == "number" and set(parts[0].unique()) == {0, 1}:
        whole = whole.map({0: "no", 1: "yes"})
        parts = [values.map({0: "no", 1: "yes"}) for values in parts]
    elif kind == "number":
        quartiles = (cells.astype(float).quantile([0.5, 0.25, 0.75]) for cells in parts)
        words = ["{:.4g} ({:.4g} to {:.4g})".format(*each) for each in quartiles]
        return [
            w if len(cells) >= FEWEST_SHOWN else "–" for w, cells in zip(words, parts, strict=True)
        ]
    if kind in ("date", "duration", "empty"):
        return ["–"] * len(parts)
    if len(counts := whole.value_counts()) > MOST_LEVELS or counts.iloc[0] < FEWEST_SHOWN:
        return [f"{cells.nunique():,} levels" for cells in parts]
    hits = [cells == counts.index[0] for cells in parts]
    few = [len(h) < FEWEST_SHOWN or 0 < min(h.sum(), (~h).sum()) < FEWEST_SHOWN for h in hits]
    words = [f"{counts.index[0]}: {h.mean():.1%}" if len(h) else "–" for h in hits]
    # One class's share could be worked out from the others', so they go together.
    return ["–" if few[0] else words[0], *(["–"] * (len(parts) - 1) if any(few) else words[1:])]


def _missing(X: pd.DataFrame) -> str:
    gaps = X.isna().sum().sort_values(ascending=False, kind="stable")
    if not gaps.any():
        return _text("No value is missing.")
    table = pd.DataFrame({"Missing": gaps, "Share": (gaps / len(X)).map("{:.1%}".format)})[gaps > 0]
    return _text(f"{X.notna().all(axis=1).sum():,} rows are complete.") + _table(table)
