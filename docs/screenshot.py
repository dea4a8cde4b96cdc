"""Takes the README's picture from a real JupyterLab: `make screenshot`."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.lab import jupyterlab, write

CELL = """from toolkit import datasets, widgets
widgets.TreeExplorer(datasets.make_icu(), min_cases=25)  # simulated patients"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "icu.ipynb"), CELL)
        with jupyterlab(folder) as lab:
            lab.open("icu.ipynb")
            lab.command("application:toggle-left-area")
            lab.page.set_viewport_size({"width": 1000, "height": 640})
            lab.show(CELL)
            lab.page.locator(".jp-Cell").first.evaluate("cell => cell.scrollIntoView()")
            image = Image.open(io.BytesIO(lab.page.screenshot())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(Path(__file__).with_suffix(".png"))
