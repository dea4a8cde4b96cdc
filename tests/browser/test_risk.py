"""The risk explorer and the form, used by hand in JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab, write

pytestmark = pytest.mark.needs("browser")


def test_a_card_is_chosen_by_hand_and_then_filled_in_for_a_patient(tmp_path):
    write(tmp_path / "risk.ipynb", "")
    with jupyterlab(tmp_path, height=1400) as lab:
        lab.open("risk.ipynb")
        page = lab.page
        lab.show(
            "from toolkit import datasets, widgets\n"
            "icu = datasets.make_icu()\n"
            "table = icu.frame[['age', 'gcs', 'shock', 'admission_type', icu.label]]\n"
            "explorer = widgets.RiskExplorer(table, icu.label, n_items=4)\n"
            "explorer"
        )
        chart = page.locator(".toolkit-chart")
        metrics = page.locator(".toolkit-metric b")
        expect(chart).to_contain_text("shock")

        variables = page.get_by_role("listbox", name="Variables")
        for name in ("shock", "admission_type"):
            variables.get_by_role("option", name=name).click(modifiers=["ControlOrMeta"])
            expect(chart).not_to_contain_text(name)
        lab.milliseconds_to_redraw(lambda: page.locator(".noUi-handle").first.press("ArrowLeft"))
        assert lab.ask("[explorer.variables, len(explorer.points.card_)]") == [["age", "gcs"], 3]
        auc = lab.ask("explorer.evaluations['points'].metrics.at['auc', 'value']")
        expect(metrics.nth(2)).to_have_text(f"{auc:.2f}")
        lab.choose("Show", "Curves")
        expect(chart).to_contain_text("log odds of died")
        lab.choose("Show", "Calibration")
        expect(chart).to_contain_text("Observed rate")

        lab.show("widgets.Questionnaire(explorer.points)")
        expect(chart).to_contain_text("No answers")
        for name, typed in [("age", "82"), ("gcs", "6")]:
            page.get_by_role("textbox", name=name, exact=True).press_sequentially(typed)
            page.keyboard.press("Enter")
        total = lab.ask("int(explorer.points.card_['points'].sum())")  # every item applies
        expect(metrics.nth(2)).to_have_text("2")
        expect(metrics.nth(1)).to_have_text(str(total))
        page.get_by_role("textbox", name="age", exact=True).fill("-40")
        page.keyboard.press("Tab")
        expect(page.locator(".toolkit-error")).to_contain_text("not scored")
        assert not lab.outside
