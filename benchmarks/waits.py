"""What a person waits for: imports, first calls, notebooks and controls."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from tests.browser.lab import jupyterlab
from tests.needs import ROOT

_FIRST_CALLS = {
    "C4.5": "trees.C45Classifier().fit(X, y).predict(X)",
    "rules": "trees.C45RulesClassifier().fit(X, y).predict(X)",
    "the measures": "complexity.measure(X, y)",
    "the map": "clustering.SOM().fit(X)",
    "fuzzy c-means": "clustering.FuzzyCMeans().fit(X)",
    "WOWA": "aggregation.WOWAClassifier().fit(X, y)",
}


def _in_a_new_process(setup: str, timed: str, **environment: str) -> float:
    script = (
        f"{setup}\nimport time\nt = time.perf_counter()\n{timed}\nprint(time.perf_counter() - t)"
    )
    return float(
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    )


def waits() -> Iterator[tuple[str, float, float]]:
    """Each wait, its seconds and its target."""
    yield "`import toolkit`", _in_a_new_process("", "import toolkit"), 0.1
    setup = (
        "import sklearn.datasets as d, sklearn.tree; X, y = d.load_breast_cancer(return_X_y=True)"
    )
    for name, call in _FIRST_CALLS.items():
        call = f"from toolkit import {call.split('.')[0]}; {call}"
        with tempfile.TemporaryDirectory() as cache:
            for when, target in [("ever", 15), ("in a new kernel", 0.5)]:
                seconds = _in_a_new_process(setup, call, NUMBA_CACHE_DIR=cache)
                yield f"First call {when}: {name}", seconds, target
    setup = (
        "from toolkit import aggregation as a, datasets as d; c = d.make_apnea(); a.wowa([0, 1]);"
        "model = a.WOWAClassifier(**d.apnea_expert(), positive='apnea', learner='genetic')"
    )
    yield (
        "200 generations, with five more fits to calibrate",
        _in_a_new_process(setup, "model.fit(c.X, c.y)"),
        0.5,
    )
    with tempfile.TemporaryDirectory() as folder, jupyterlab(folder) as lab:
        for path in sorted(ROOT.glob("notebooks/*.ipynb")):
            shutil.copy(path, folder)
            lab.open(path.name)
            start = time.perf_counter()
            lab.run_all()
            real = '"needs"' in path.read_text(encoding="utf-8")
            yield f"`{path.stem}`, all cells", time.perf_counter() - start, 60 if real else 20
            lab.page.locator(".toolkit-chart svg").first.scroll_into_view_if_needed()
            moves = [
                lab.milliseconds_to_redraw(lambda s=s: lab.move_a_control(s)) for s in range(1, 12)
            ]
            yield f"`{path.stem}`, control to picture", statistics.median(moves) / 1000, 0.2
