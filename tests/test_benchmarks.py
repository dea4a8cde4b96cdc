"""The benchmark leaves no public name out."""

import inspect
import re

import toolkit
from benchmarks import calls, sweep


def test_every_public_function_estimator_and_widget_is_timed():
    timed, missing = " ".join([*calls.INPUTS.values(), *map(" ".join, sweep.sequences())]), set()
    for package in set(toolkit.__all__) - {"course"}:
        for name in getattr(toolkit, package).__all__:
            thing = getattr(getattr(toolkit, package), name)
            runs = inspect.isfunction(thing) or hasattr(thing, "fit") or package == "widgets"
            if runs and not re.search(rf"\b{package}\.{name}\(", timed):
                missing.add(f"{package}.{name}")
    # One is the base of the other widgets. The other is timed as what `Study.fit` returns.
    assert missing == {"widgets.Explorer", "studies.PreparedModel"}
