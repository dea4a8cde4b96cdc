"""What a move costs, counted in draws and in live widgets."""

import gc
import json
import threading
import warnings
import weakref

import ipywidgets
import pandas as pd
import pytest

from toolkit import charts, datasets, widgets
from toolkit.aggregation import WOWAClassifier
from toolkit.runtime.progress import Progress
from toolkit.widgets import display

ICU, APNEA = datasets.make_icu(150), datasets.make_apnea()
MAKERS = {
    "flattening": lambda: widgets.FlatteningExplorer(datasets.make_microcalcifications(5)),
    "complexity": widgets.ComplexityExplorer,
    "forest": lambda: widgets.ForestExplorer(ICU, n_estimators=5),
    "cohort": lambda: widgets.CohortExplorer(ICU),
    "tree": lambda: widgets.TreeExplorer(ICU),
    "risk": lambda: widgets.RiskExplorer(ICU, show="all"),
    "map": lambda: widgets.MapExplorer(ICU),
    "fuzzy": lambda: widgets.FuzzyExplorer(ICU),
    "memberships": widgets.MembershipEditor,
    "form": lambda: widgets.Questionnaire(WOWAClassifier(learner=None).fit(APNEA.X, APNEA.y)),
    "tuner": lambda: widgets.WeightTuner(APNEA),
    "workbench": lambda: widgets.Workbench(ICU, view="trees"),
}


def live():
    if display.ChartView._carrier is None:  # all widgets share it, so it stays
        widgets.MembershipEditor()
    return len(ipywidgets.widgets.widget._instances)


def inlined(spec, number=float):
    """With each table in the place of its name."""
    tables, text = spec.pop("datasets"), json.dumps(spec)
    for name, rows in tables.items():
        text = text.replace(json.dumps({"name": name}), json.dumps(rows))
    return json.loads(text, parse_float=number)


@pytest.mark.parametrize("name", MAKERS)
def test_it_is_labelled_draws_its_twin_and_leaves_nothing_behind(name):
    before, explorer = live(), MAKERS[name]()
    assert all(control.description for control in explorer._controls.values())
    twin = inlined(explorer.chart().to_dict(), lambda text: pytest.approx(float(text)))
    assert inlined(json.loads(explorer._twin())) == twin
    explorer.close()
    gone, explorer = weakref.ref(explorer), None
    gc.collect()
    assert live() == before and gone() is None


def test_what_is_replaced_is_closed():
    bench = widgets.Workbench(ICU)
    cohort = widgets.CohortExplorer(ICU)
    cohort.selected = ICU.X["age"] > 50
    cohort._tree_button.click()
    before = live()
    cohort._tree_button.click()
    assert live() == before and cohort.tree is not None
    for positive in ("survived", "died"):
        bench.update(view="map", positive=positive)
        bench.view = "profile"
    bench.update(positive="survived")
    assert live() == before


def test_going_back_to_a_view_builds_nothing():
    bench = widgets.Workbench(ICU)
    bench.view = "trees"
    before, panels = live(), bench._views.children
    bench.view = "profile"
    assert (live(), bench._views.children) == (before, panels)
    assert [panel.layout.display for panel in panels] == [None, "none"]


class Slow(widgets.Explorer):
    """An odd `n` takes until it is stopped."""

    def __init__(self):
        self.started, self.drawn = threading.Event(), []
        super().__init__({"n": ipywidgets.IntSlider(description="n")})

    def chart(self):
        with Progress("Counting", 4) as progress:
            progress.advance()
            while self.n % 2:
                progress.advance(0)
                if self._background.children[2].value == "Counting":
                    self.started.set()
        self.drawn.append(self.n)
        plot = charts.Plot(f"n is {self.n}")
        return plot.finish(plot.data(pd.DataFrame({"x": [1]}), "x").mark_tick().encode(x="x"))


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setattr("toolkit.widgets.display.PATIENCE", 0)
    explorer = Slow()
    explorer._controls["n"].value = 1  # as the page does
    assert explorer.started.wait(30)
    yield explorer
    explorer.close()


def test_a_slow_move_shows_progress_and_can_be_cancelled(slow):
    bar, cancel, _ = slow._background.children
    assert bar.value == 0.25 and slow._background.layout.display is None
    cancel.click()
    slow._background.wait()
    assert "Cancelled" in slow.message and slow._background.layout.display == "none"
    slow.n = 2
    assert slow.drawn == [0, 2] and not slow.message


def test_a_newer_move_takes_the_place_of_one_under_way(slow):
    for n in (3, 5, 6):
        slow._controls["n"].value = n
    slow._background.wait()
    assert slow.drawn == [0, 6] and "n is 6" in slow._view.spec and not slow.message


def test_a_cell_that_runs_meanwhile_keeps_its_warnings_and_tables(recwarn, slow):
    warnings.warn("from a cell", stacklevel=1)
    assert "..." not in repr(pd.DataFrame({"a": range(9)}))
    assert [str(warning.message) for warning in recwarn] == ["from a cell"]


def test_the_script_is_built_once_and_needs_no_folder(tmp_path, monkeypatch):
    built = []
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda *_: built.append(1) or "é")
    monkeypatch.setattr(display, "CACHE", tmp_path / "new")
    assert [display._script() for _ in range(2)] == ["é", "é"] and len(built) == 1
    (tmp_path / "file").touch()
    monkeypatch.setattr(display, "CACHE", tmp_path / "file" / "below")
    assert display._script() == "é"


@pytest.mark.parametrize("n_kept", [0, 1, 4, -1])  # 1 falls inside a character
def test_a_truncated_script_is_built_again(tmp_path, monkeypatch, n_kept):
    built = []
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda *_: built.append(1) or "é = 1;")
    monkeypatch.setattr(display, "CACHE", tmp_path)
    display._script()
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:n_kept])
    assert [display._script() for _ in range(2)] == ["é = 1;"] * 2 and len(built) == 2


@pytest.mark.parametrize("draw", [charts.to_png, charts.to_svg, lambda chart: display._script()])
def test_a_vega_lite_that_vl_convert_lacks_is_named(monkeypatch, draw):
    monkeypatch.setattr("altair.SCHEMA_VERSION", "v7.1.0")
    with pytest.raises(RuntimeError, match=r"Vega-Lite 7\.1, but .* --upgrade vl-convert-python"):
        draw(charts.Plot("Ages").data(ICU.frame, x="age").mark_tick())
