"""Tests that need a browser or downloaded data skip without them, except in CI."""

import shutil

import pytest
from hypothesis import settings

from tests.needs import browser_path, data_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

FETCHERS = {  # whose examples need downloaded data
    "fetch_cbis_ddsm": "cbis-ddsm",
    "fetch_musk": "musk",
    "fetch_nhanes_sleep": "nhanes",
    "fetch_physionet2012": "physionet2012",
}
PHYSIONET_PAGE = "multicentre-study.md"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        # A file's tests stay on one worker, since they share fixtures or a notebook's kernel.
        if not item.get_closest_marker("any_worker"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.split("::")[0]))
        needs = [what for mark in item.iter_markers("needs") for what in mark.args]
        if item.path.suffix == ".ipynb":
            needs += item.parent.nb.metadata.get("needs", [])
        needs += [folder for name, folder in FETCHERS.items() if item.name.endswith(f".{name}")]
        if item.path.name == PHYSIONET_PAGE:
            needs.append("physionet2012")
        for what in needs:
            if what == "browser" and not browser_path():
                item.add_marker(pytest.mark.skip("needs Chromium on PATH or in TOOLKIT_BROWSER"))
            elif what != "browser" and not data_folder(what):
                item.add_marker(pytest.mark.skip(f"needs the folder {what} in TOOLKIT_DATA"))


@pytest.fixture(autouse=True)
def _a_folder_for_the_manuals_examples(request):
    """They may write files, and may read "admissions.csv", which is simulated."""
    if request.node.path.suffix == ".md":
        from toolkit.datasets import make_icu

        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        icu = make_icu()
        icu.X.assign(outcome=icu.y).to_csv("admissions.csv", index=False)
    if request.node.path.name == PHYSIONET_PAGE:
        shutil.copy(data_folder("physionet2012") / "PhysionetChallenge2012-set-a.csv.gz", ".")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"No skip is allowed: {report.longrepr}"
    return report
