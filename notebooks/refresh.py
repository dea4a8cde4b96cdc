"""Run the notebooks and save their outputs: `python notebooks/refresh.py [NOTEBOOK ...]`.

A saved widget keeps its picture, and loses the reference to a kernel that is gone.
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def refresh(notebook: nbformat.NotebookNode) -> None:
    NotebookClient(notebook, record_timing=False, store_widget_state=False).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            for output in cell.outputs:
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
            cell.outputs = [output for output in cell.outputs if output.get("data", True)]
    notebook.metadata.language_info = {"name": "python"}


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        refresh(notebook := nbformat.read(path, as_version=4))
        nbformat.write(notebook, path)
