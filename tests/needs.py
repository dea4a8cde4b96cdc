"""Where the optional browser and data are, if they are here."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]


def browser_path():
    names = [os.environ.get("TOOLKIT_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def data_folder(name):
    root = os.environ.get("TOOLKIT_DATA")
    return Path(root, name) if root and Path(root, name).is_dir() else None
