"""The workbench of the last notebook, which has a saved picture below it."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab
from tests.needs import ROOT
from tests.widgets.test_workbench import clinic

pytestmark = pytest.mark.needs("browser")


def test_the_workbench_stays_in_view_when_another_file_is_opened(tmp_path):
    shutil.copy(ROOT / "notebooks/18_workbench.ipynb", tmp_path)
    clinic().to_csv(tmp_path / "typed.csv", index=False)
    clinic().rename(columns={"éxito": "estado"}).to_csv(tmp_path / "sent.csv", index=False)
    with jupyterlab(tmp_path, height=1600) as lab:
        lab.open("18_workbench.ipynb")
        lab.run_all()
        bench = lab.page.locator(".toolkit-explorer").first
        saved_picture = lab.page.locator(".toolkit-twin")

        bench.get_by_label("File", exact=True).fill("typed.csv")
        lab.page.keyboard.press("Enter")
        expect(bench.get_by_text("Choose the outcome")).to_be_visible()
        expect(saved_picture).to_be_hidden()

        with lab.page.expect_file_chooser() as chooser:
            bench.get_by_role("button", name="Upload").click()
        chooser.value.set_files(tmp_path / "sent.csv")
        lab.choose("Outcome", "estado")
        expect(bench.get_by_text("Outcome: estado")).to_be_visible()
        expect(bench.locator(".toolkit-chart svg")).to_be_visible()
        expect(saved_picture).to_be_hidden()
