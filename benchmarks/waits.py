"""What a person waits for. `python -m benchmarks.waits controls memory` runs those parts alone."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tests.browser.lab import Lab, jupyterlab, write
from tests.needs import ROOT, data_folder

Waits = Iterator[tuple[str, float, float]]  # each wait, its seconds and its target

_FIRST_CALLS = {
    "`flatten`, medoid": "flattening.flatten(table, 'patient', 'y', 'medoid')",
    "both measures": "complexity.measure(X, y)",
    "all measures": "complexity.measure(X, y, 'all')",
    "IBk": "neighbors.IBkClassifier(3).fit(X, y).predict(X)",
    "C4.5": "trees.C45Classifier().fit(X, y).predict(X)",
    "rules": "trees.C45RulesClassifier().fit(X, y).predict(X)",
    "regression tree": "trees.RegressionTree().fit(X[:, 2:], X[:, 1]).predict(X[:, 2:])",
    "forest": "trees.ForestClassifier().fit(X, y).predict(X)",
    "additive model": "regression.AdditiveClassifier().fit(X, y).predict(X)",
    "points score": "regression.PointsClassifier().fit(X, y).predict(X)",
    "ReliefF": "relevance.relieff(X, y)",
    "LVQ": "evaluation.LVQClassifier().fit(X, y).predict(X)",
    "Kohonen map": "clustering.SOM().fit(X)",
    "fuzzy c-means": "clustering.FuzzyCMeans().fit(X)",
    "Condorcet clusters": "clustering.CondorcetClustering().fit(X)",
    "WOWA": "aggregation.WOWAClassifier().fit(X, y)",
}
_TUMOURS = """
import pandas, sklearn.datasets, sklearn.tree
X, y = sklearn.datasets.load_breast_cancer(return_X_y=True)
table = pandas.DataFrame(X).assign(patient=lambda rows: rows.index // 3, y=0)
"""
_COHORTS = """
import gc, psutil
from toolkit import aggregation, association, clustering, datasets, studies, widgets
icu, apnea = datasets.make_icu(), datasets.make_apnea()
mammograms = datasets.make_microcalcifications()
wowa = aggregation.WOWAClassifier(**datasets.apnea_expert(), positive="apnea")
"""
_WIDGETS = [
    "FlatteningExplorer(mammograms, method='lowest')",
    "ComplexityExplorer()",
    "StudyExplorer(studies.compare_flattenings(mammograms.frame, n_repeats=1))",
    "ComplexityMap(studies.competence(datasets.make_problems(4)))",
    "ForestExplorer(datasets.load_wdbc())",
    "CohortExplorer(icu)",
    "TreeExplorer(icu)",
    "TreeExplorer(datasets.fetch_physionet2012(), min_cases=50)",
    "RiskExplorer(icu)",
    "MapExplorer(icu)",
    "FuzzyExplorer(icu)",
    "JoiningExplorer(clustering.join_variables(association.matrix(icu.X)))",
    "MembershipEditor()",
    "Questionnaire(wowa.fit(apnea.X, apnea.y), apnea.X.iloc[1])",
    "WeightTuner(apnea, model=wowa)",
]
_MOVED = {
    "TreeExplorer(icu)": "Cost of a false negative",
    # Each move starts the views afresh, and builds one for the selected patients or for all.
    "Workbench(icu.frame[['age', 'gcs', icu.label]], outcome=icu.label)": "Only the selected",
}


def _in_a_new_process(setup: str, timed: str, **environment: str) -> float:
    script = (
        f"{setup}\nimport time\nt = time.perf_counter()\n{timed}\nprint(time.perf_counter() - t)"
    )
    return float(
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    )


def imports() -> Waits:
    yield "`import toolkit`", _in_a_new_process("", "import toolkit"), 0.1


def first_calls() -> Waits:
    compileall.compile_dir(ROOT / "toolkit", quiet=1)  # to Python's bytecode, as pip does
    for name, call in _FIRST_CALLS.items():
        call = f"from toolkit import {call.split('.')[0]}; {call}"
        with tempfile.TemporaryDirectory() as cache:
            for when, target in [("ever", 15), ("in a new kernel", 0.5)]:
                seconds = _in_a_new_process(_TUMOURS, call, NUMBA_CACHE_DIR=cache)
                yield f"First call {when}: {name}", seconds, target


def learning() -> Waits:
    setup = (
        "from toolkit import aggregation as a, datasets as d; c = d.make_apnea(); a.wowa([0, 1]);"
        "model = a.WOWAClassifier(**d.apnea_expert(), positive='apnea', learner='genetic')"
    )
    seconds = _in_a_new_process(setup, "model.fit(c.X, c.y)")
    yield "200 generations, with five more fits to calibrate", seconds, 0.5


def notebooks() -> Waits:
    with tempfile.TemporaryDirectory() as folder, jupyterlab(folder) as lab:
        for path in sorted(ROOT.glob("notebooks/*.ipynb")):
            shutil.copy(path, folder)
            lab.open(path.name)
            start = time.perf_counter()
            lab.run_all()
            real = '"needs"' in path.read_text(encoding="utf-8")
            yield f"`{path.stem}`, all cells", time.perf_counter() - start, 60 if real else 20
            lab.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")


@contextmanager
def _notebook() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder, jupyterlab(folder) as lab:
        write(Path(folder, "waits.ipynb"), _COHORTS)
        lab.open("waits.ipynb")
        lab.run_all()
        yield lab


def _type(box: Any, text: str) -> None:
    box.fill(text)
    box.press("Enter")


def _two_moves(control: Any) -> list[Callable[[], Any]]:
    """To each of its ends, beginning with one that it is not at."""
    if (slider := control.locator(".noUi-handle")).count():
        moves = [partial(slider.press, key) for key in ("End", "Home")]
        at_the_end = slider.get_attribute("aria-valuenow") == slider.get_attribute("aria-valuemax")
    elif (menu := control.locator("select")).count():
        last, chosen = menu.evaluate("menu => [menu.length - 1, menu.selectedIndex]")
        moves = [partial(menu.select_option, index=place) for place in (last, 0) if last]
        at_the_end = chosen == last
    else:
        moves = [partial(_type, control.locator("input"), text) for text in ("41.5", "30.5")]
        at_the_end = False
    return moves[::-1] if at_the_end else moves


def _seconds(lab: Lab, moves: list[Callable[[], Any]]) -> float:
    """The slowest of the moves, each at the better of two tries."""
    tries = [[lab.milliseconds_to_redraw(move) for move in moves] for _ in range(2)]
    return max(map(min, *tries), default=0) / 1000


def each_control(lab: Lab, widget: str) -> dict[str, float]:
    """The seconds of every control on show, and of a click on the picture."""
    lab.show(f"view = widgets.{widget}; first = view.state; view")
    seconds, outputs = {}, lab.page.locator(".jp-OutputArea")
    for heading in outputs.get_by_text("More settings").all():
        heading.click()
    for control in outputs.locator(".widget-gridbox > div:not(.toolkit-help):visible").all():
        if not control.locator("[disabled]").count():
            label = control.locator("label").first.text_content()
            seconds[label] = max(_seconds(lab, _two_moves(control)), seconds.get(label, 0))
            lab.ask("view.update(**first)")
    marks = outputs.locator(".toolkit-chart .role-mark path")
    actions = marks.evaluate_all("marks => marks.map(mark => mark.__data__.datum?.action)")
    if live := [place for place, action in enumerate(actions) if action]:
        clicks = [partial(marks.nth(place).click, force=True) for place in live[:2]]
        seconds["a click"] = _seconds(lab, clicks)
    return seconds


def controls() -> Waits:
    with _notebook() as lab:
        for widget in _WIDGETS:
            if (real := "physionet" in widget) and not data_folder("physionet2012"):
                continue
            seconds = each_control(lab, widget)
            name, worst = widget.split("(")[0], max(seconds, key=seconds.__getitem__)
            yield f"`{name}`{', PhysioNet' * real}, slowest control: {worst}", seconds[worst], 0.2
        lab.show("widgets.Workbench(icu)")
        titles = ["Trees and rules", "Map", "Fuzzy clusters", "WOWA", "Profile"]
        moves = [lab.page.get_by_role("button", name=t, exact=True).click for t in titles]
        first = max(map(lab.milliseconds_to_redraw, moves)) / 1000
        yield "`Workbench`, opening its slowest explorer (shows progress)", first, 0.2
        yield "`Workbench`, back to an explorer", _seconds(lab, moves), 0.2


def _moves_of(lab: Lab, label: str) -> list[Callable[[], Any]]:
    checkbox = lab.page.get_by_role("checkbox", name=label)
    if checkbox.count():
        return [checkbox.click, checkbox.click]
    return _two_moves(lab.page.locator(".jp-OutputArea .widget-inline-hbox", has_text=label))


def memory() -> Waits:
    """Megabytes in place of seconds, counted once twenty moves have filled the caches."""

    def megabytes() -> tuple[float, float]:
        kernel = lab.ask("(gc.collect(), psutil.Process().memory_info().rss)[1]")
        return kernel / 1e6, lab.weigh()["JSHeapUsedSize"] / 1e6

    with _notebook() as lab:
        for widget, label in _MOVED.items():
            lab.show(f"widgets.{widget}")
            moves = _moves_of(lab, label)
            weights = []
            for count in (20, 100):
                for move in moves * (count // 2):
                    lab.milliseconds_to_redraw(move)
                weights.append(megabytes())
            for place, before, after in zip(["kernel", "page"], *weights, strict=True):
                yield f"100 moves of “{label}”: MB more in the {place}", after - before, 5


def workbench() -> Waits:
    """From a real file, through every view, to the report.

    Each step is timed in the page, from the key or click to the painted answer. That leaves out the
    time that Playwright takes to find a control and to notice that the page has changed.
    """
    if not (folder := data_folder("physionet2012")):
        return
    with _notebook() as lab:
        lab.show("widgets.Workbench()")
        page = lab.page
        path = page.get_by_label("Or type its path")
        path.fill(str(folder.resolve() / "PhysionetChallenge2012-set-a.csv.gz"))

        def button(label: str) -> Callable[[], None]:
            return page.get_by_role("button", name=label, exact=True).click

        steps = {
            "the file": partial(path.press, "Enter"),
            "its columns": button("Go on to 2 Columns"),
            "the outcome": partial(lab.choose, "Outcome", "In-hospital_death"),
        }
        for name in ("Length_of_stay", "Survival"):
            steps[f"without {name}"] = partial(lab.choose, f"Role of {name}", "left out")
        views = ["3 Explore", "Complexity", "Trees and rules", "Map", "Fuzzy clusters", "WOWA"]
        steps |= {label: button(label) for label in (*views, "5 Use", "Write the report")}

        start = time.perf_counter()
        seconds = {}
        for name, step in steps.items():
            seconds[name] = lab.milliseconds_to_redraw(step, shown=".toolkit-page") / 1000
            assert name not in views or page.locator(".toolkit-chart:visible svg").count(), name
        with_driver = time.perf_counter() - start
        page.get_by_text("The report is report-1.html").wait_for(timeout=1000)
        laps = ", ".join(f"{name} {took:.2f}" for name, took in seconds.items())
        print(f"Workbench, in seconds: {laps}. With Playwright's own: {with_driver:.1f}.")
        yield "PhysioNet set A, from the file to the report", sum(seconds.values()), 10


def validation() -> Waits:
    """Each target is a quarter of the 7 s and the 8 minutes that were recorded at commit e488abf.

    Its models were a C4.5 tree and a forest. Today's default models are held to the same targets.
    """
    same = "dict(tree=trees.C45Classifier(min_cases=10), forest=trees.ForestClassifier(200))"
    tables = {"200,000 × 20, mixed": ("200_000, 20, 'mixed'", 120)}
    if data_folder("physionet2012"):
        tables = {"PhysioNet set A": ("4000, 200, 'PhysioNet'", 1.75)} | tables
    for name, (shape, target) in tables.items():
        for which, models in [("a C4.5 tree and a forest", same), ("the default models", None)]:
            setup = (
                "from benchmarks.tables import table; from toolkit import studies, trees\n"
                f"X, y = table({shape}); studies.validate(X[:400], y[:400], models={models})"
            )
            seconds = _in_a_new_process(setup, f"studies.validate(X, y, models={models})")
            yield f"`validate` on {name}, {which}", seconds, target


PARTS = {
    part.__name__: part
    for part in (imports, first_calls, learning, validation, notebooks, controls, memory, workbench)
}


def waits(*parts: str) -> Waits:
    for name in parts or PARTS:
        yield from PARTS[name]()


if __name__ == "__main__":
    for name, took, target in waits(*sys.argv[1:]):
        print(f"| {name} | {took:.3g} | {target}{', missed' * (took > target)} |", flush=True)
