"""The widgets in JupyterLab. The tests share one server, and take turns in one notebook's cell."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab, write
from toolkit import clustering, datasets

pytestmark = pytest.mark.needs("browser")

SETUP = """
import os, time, pandas as pd
from toolkit import datasets, studies, trees, widgets
from toolkit.runtime.progress import Progress
icu = datasets.make_icu()

class Held(widgets.MembershipEditor):
    "Each drawing is counted, and waits until there is a file of this name."
    marks, gate, cancellable = [], "open", False

    def chart(self):
        self.marks.append(self.mark)
        with Progress("Waiting", None) as progress:
            while len(self.marks) > 1 and not os.path.exists(self.gate):
                time.sleep(0.01)
                if self.cancellable:
                    progress.advance()
        return super().chart()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def lab(folder):
    write(folder / "widgets.ipynb", "")
    with jupyterlab(folder, height=1600) as lab:
        lab.open("widgets.ipynb")
        yield lab
        assert lab.outside == []


@pytest.fixture
def chart(lab):
    lab.ask(f"exec({SETUP!r}, get_ipython().user_ns)")
    return lab.page.locator(".toolkit-chart:visible").first


def test_a_drag_selects_bars_and_a_button_grows_their_tree(lab, chart):
    lab.show("widgets.CohortExplorer(icu, variable='gcs')")
    button = lab.page.get_by_role("button", name="Grow a tree")
    expect(button).to_be_disabled()  # everyone in the opening selection died
    bars = chart.locator(".mark-rect.role-mark path")
    lab.drag(bars.nth(0), bars.nth(5))
    expect(chart).to_contain_text(f"Selected: {(datasets.make_icu().X['gcs'] <= 8).sum()} of")
    button.click()
    root = lab.page.locator("svg").get_by_text("Selected patients", exact=True)
    expect(root).to_be_visible()
    bars.nth(7).click(force=True)
    expect(root).to_be_hidden()


def test_a_drag_selects_a_region_of_the_map_and_the_keyboard_adds_to_it(lab, chart):
    hits = clustering.SOM(grid="hexagonal").fit(datasets.make_icu().X).hits()
    lab.show("widgets.MapExplorer(icu)")
    cells = chart.locator(".mark-symbol.role-mark path")
    lab.drag(cells.nth(0), cells.nth(2 * hits.shape[1] + 4))
    region = hits[:3, :5].sum() - hits[1, 4]  # the middle row lies half a cell to the right
    expect(chart).to_contain_text(f"Selected: {region} of")
    cells.nth(9).click(modifiers=["Shift"], force=True)
    expect(chart).to_contain_text(f"Selected: {region + hits[0, 9]} of")
    lab.page.keyboard.press("ArrowRight")
    lab.page.keyboard.press("Shift+Enter")
    expect(chart).to_contain_text(f"Selected: {region + hits[0, 9:11].sum()} of")
    lab.page.keyboard.press("Escape")
    expect(chart).to_contain_text("Selected: 0 of")


def test_a_typed_number_is_the_number_used(lab, chart):
    lab.show("(forest := widgets.ForestExplorer(datasets.load_wdbc(), threshold=0.125))")
    readout = lab.page.locator(".widget-readout").first
    assert lab.ask("forest.threshold") == 0.125
    for typed, expected in [("70%", 0.7), ("20", 0.2), ("33 %", 0.33)]:
        readout.fill(typed)
        lab.milliseconds_to_redraw(lambda: readout.press("Enter"))
        assert lab.ask("forest.threshold") == expected


@pytest.mark.parametrize(
    "widget",
    [
        "TreeExplorer(icu, variables='chosen')",
        "WeightTuner(datasets.make_apnea())",
        "Workbench(icu)",
    ],
)
def test_nothing_is_cut_off_on_a_small_screen(lab, chart, widget):
    lab.page.set_viewport_size({"width": 1024, "height": 1600})
    lab.show(f"widgets.{widget}")
    for heading in lab.page.get_by_text("More settings").all():
        heading.click()
    explorer = lab.page.locator(".toolkit-explorer").first
    parts = explorer.locator(".widget-label, .widget-readout, .widget-gridbox, button")
    cut_off = parts.evaluate_all(
        """parts => parts.filter(part => part.checkVisibility() && (
            part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 3
        )).map(part => part.textContent)"""
    )
    tracks = [track.bounding_box() for track in explorer.locator(".noUi-target:visible").all()]
    menus = explorer.locator(".widget-dropdown select").evaluate_all(
        "menus => menus.map(menu => menu.selectedIndex)"
    )
    lab.page.set_viewport_size({"width": 1280, "height": 1600})
    assert cut_off == [] and min(menus) >= 0
    assert all(track["width"] > 140 for track in tracks)
    assert len({round(track["x"]) for track in tracks}) <= 1


def test_many_weights_come_to_the_page_when_they_are_unfolded(lab, chart):
    lab.show("(tuner := widgets.WeightTuner(icu))")
    handles = lab.page.locator(".toolkit-compact .noUi-handle")
    expect(handles).to_have_count(0)
    lab.page.get_by_text("Weights of").click()
    expect(handles).to_have_count(lab.ask("len(tuner.importance)"))
    lab.milliseconds_to_redraw(lambda: handles.first.press("Home"))
    assert lab.ask("list(tuner.importance.values())[0]") == 0


def test_a_click_on_the_complexity_map_opens_that_problem(lab, chart):
    study = "studies.competence(datasets.make_problems(2), trees.C45Classifier())"
    lab.show(f"widgets.ComplexityMap({study})")
    chart.locator(".mark-symbol.role-mark").nth(1).locator("path").last.click(force=True)
    expect(lab.page.get_by_text("Errors on checkers 2")).to_be_visible()
    expect(lab.page.get_by_text("Its five hardest rows")).to_be_visible()


def test_a_dragged_slider_queues_no_stale_work(lab, chart, folder):
    lab.show("Held(mark=1)")
    track = lab.page.locator(".noUi-target").first
    lab.drag(track.locator(".noUi-handle"), lab.page.locator(".widget-readout").first)
    (folder / "open").touch()
    expect(chart).to_contain_text("5 is 1.00 always")
    # Of the drag's thirty steps: the one at work, the one that the kernel held, and the last.
    assert len(lab.ask("Held.marks[1:]")) <= 3


def test_a_slow_move_can_be_cancelled(lab, chart):
    lab.show("Held.cancellable, Held.gate = True, 'never'; Held()")
    lab.move_a_control()
    expect(lab.page.get_by_text("Waiting", exact=True)).to_be_visible()
    lab.page.get_by_role("button", name="Cancel").click()
    expect(lab.page.get_by_role("alert").filter(has_text="Cancelled")).to_be_visible()


@pytest.mark.parametrize(
    ("widget", "label", "entries"),
    [
        ("FuzzyExplorer(icu.X[['age', 'gcs']])", "Norm", ["euclidean", "diagonal"]),
        ("CohortExplorer(icu.frame[['age', 'gcs']])", "Variable", ["gcs", "age"]),
    ],
)
def test_moves_leave_nothing_on_the_page(lab, chart, widget, label, entries):
    def after(rounds):
        for entry in entries * rounds:
            lab.milliseconds_to_redraw(lambda entry=entry: lab.choose(label, entry))
        lab.ask("view._saved_picture.flush()")  # or it could be replaced while the page is weighed
        # What is only passing, such as a progress bar, goes in time. What has leaked stays.
        counts = []
        for _ in range(5):
            lab.page.wait_for_timeout(400)
            weights = lab.weigh()
            counts.append((weights["Nodes"], weights["JSEventListeners"]))
        return tuple(map(min, zip(*counts, strict=True)))

    lab.show(f"(view := widgets.{widget})")
    before, later = after(2), after(4)
    assert later[0] <= before[0] and later[1] <= before[1]


def test_a_saved_widget_reopens_as_its_picture_and_names_stay_text(lab, chart):
    lab.show("""name = "<img src=x onerror=document.title='broken'>"
widgets.FlatteningExplorer(pd.DataFrame({"patient": name, name: [1, 2]}), label=None)""")
    outputs = lab.page.locator(".jp-OutputArea")
    expect(chart).to_contain_text("<img src=x")
    expect(outputs.locator("img")).to_be_hidden()
    assert lab.page.title() != "broken"
    lab.command("docmanager:save")
    lab.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
    lab.open("widgets.ipynb")
    expect(outputs.locator("img")).to_be_visible()
    expect(outputs.get_by_text("Error displaying widget")).to_be_hidden()
