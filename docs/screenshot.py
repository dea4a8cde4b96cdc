"""Takes the README's picture from a real JupyterLab: `make screenshot`."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.lab import jupyterlab, write
from toolkit import datasets

CELL = """from toolkit import widgets
widgets.Workbench(
    "simulated_icu.csv", outcome="icu_outcome", leave_out=["icu_days"], step="columns"
)"""
COLUMNS = ["age", "creatinine", "gcs", "admission_type", "shock", "icu_days", "icu_outcome"]

if __name__ == "__main__":
    table = datasets.make_icu().frame[COLUMNS].rename_axis("patient")
    table.loc[table.index[::40], "age"] = 999
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "simulated_icu.csv"))
        write(Path(folder, "icu.ipynb"), CELL)
        with jupyterlab(folder, height=1200) as lab:
            lab.open("icu.ipynb")
            lab.page.set_viewport_size({"width": 1200, "height": 1200})
            lab.run_all()
            lab.page.get_by_label("Role of shock").wait_for()
            bench = lab.page.locator(".toolkit-workbench")
            bench.evaluate("bench => bench.style.padding = '12px'")
            image = Image.open(io.BytesIO(bench.screenshot())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(Path(__file__).with_suffix(".png"))
