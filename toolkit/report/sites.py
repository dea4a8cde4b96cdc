"""Results by site, as tables of text, and without the sites that would give small counts away."""

from dataclasses import replace

import numpy as np
import pandas as pd

from toolkit import charts
from toolkit.evaluation import Evaluation
from toolkit.report import markup
from toolkit.studies import Validation
from toolkit.studies.validation import METRIC_TITLES
from toolkit.tables.checks import FEWEST_SHOWN
from toolkit.tables.wording import interval_text

_SITE_METRICS = {
    "auc": "AUC",
    "slope": "Calibration slope",
    "observed_over_expected": "Observed / expected",
    "mae": "Mean absolute error",
    "r": "Correlation",
}


def section(validation: Validation, final: str) -> str:
    """Write the report's results by site."""
    results = {name: _withheld(result) for name, result in validation.evaluations.items()}
    table = validation.evaluations[final].by_site
    assert table is not None
    texts = of_one_model(results[final])
    notes = []
    if len(texts) < len(table):
        notes.append(f"Sites of under {FEWEST_SHOWN} patients count only in the last row.")
    if _sites_to_withhold(table):
        texts = texts.drop(columns="Events")
        notes.append(
            "Events by site are withheld, since some of the counts are small. So are the metrics "
            f"of a site with under {FEWEST_SHOWN} events or non-events, and of the next smallest "
            "site where such a count would otherwise follow from the total."
        )
    metric = "mae" if validation.positive is None else "auc"
    all_models = of_all_models(replace(validation, evaluations=results))
    parts = [
        markup.heading(f"By site: {final}", 3),
        markup.table(texts, "Site"),
        markup.paragraph(*notes),
        markup.images(charts.by_site(results[final])),
        markup.heading("By site: all models", 3),
        markup.table(all_models, METRIC_TITLES[metric]),
    ]
    return "".join(parts)


def of_one_model(result: Evaluation) -> pd.DataFrame:
    """Give a row for each site, and a column for each count and metric."""
    sites = _shown_sites(result)
    texts = pd.DataFrame({"Patients": sites["patients"].map("{:,}".format)})
    if "events" in sites:
        texts["Events"] = sites["events"].map("{:,}".format)
    for metric, title in _SITE_METRICS.items():
        if metric in sites:
            texts[title] = _estimates(sites, metric)
    return texts


def of_all_models(validation: Validation) -> pd.DataFrame:
    """Give the main metric, with a row for each site and a column for each model."""
    metric = "mae" if validation.positive is None else "auc"
    columns = {
        name: _estimates(_shown_sites(result), metric)
        for name, result in validation.evaluations.items()
    }
    sites = columns[validation.baseline].index
    return pd.DataFrame({name: own.reindex(sites) for name, own in columns.items()}).fillna("–")


def _sites_to_withhold(table: pd.DataFrame) -> list[int]:
    """Give the positions of the sites whose metrics would reveal a small count.

    A site's events follow from its observed/expected ratio and that ratio's interval. Those of all
    withheld sites together follow from the total, so they must not be few either.
    """
    if "events" not in table:
        return []
    patients = table["patients"].to_numpy()[:-1]  # the last row is of all sites
    events = table["events"].to_numpy()[:-1]
    is_withheld = np.minimum(events, patients - events) < FEWEST_SHOWN
    for site in np.argsort(patients, kind="stable"):
        n_events = events[is_withheld].sum()
        if 0 < min(n_events, patients[is_withheld].sum() - n_events) < FEWEST_SHOWN:
            is_withheld[site] = True
    return np.flatnonzero(is_withheld).tolist()


def _withheld(result: Evaluation) -> Evaluation:
    assert result.by_site is not None
    table = result.by_site.copy()
    metrics = np.flatnonzero(~table.columns.isin(["patients", "rows", "events"]))
    table.iloc[_sites_to_withhold(table), metrics] = np.nan
    return replace(result, by_site=table)


def _shown_sites(result: Evaluation) -> pd.DataFrame:
    assert result.by_site is not None
    return result.by_site[result.by_site["patients"] >= FEWEST_SHOWN]


def _estimates(sites: pd.DataFrame, metric: str) -> pd.Series:
    estimates = sites[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy()
    texts = ["–" if np.isnan(row).any() else interval_text(*row) for row in estimates]
    return pd.Series(texts, sites.index)
