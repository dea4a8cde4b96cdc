"""Finding a public file on this machine, or else downloading it once."""

import os
from pathlib import Path

import pooch

from toolkit.runtime.compiling import CACHE

# Where each file lives under the data folder: its sha256, and a GitHub copy pinned to a commit.
_CBIS = "harshithach999/CS-5610-100/0f79318710c42ee32d734d235756a491d4eb3550"
_ICU = "alistairewj/challenge2012/79f7b08494f95fa43b20eac3e36f424d5ee78f1d/data"
FILES = {
    "physionet2012/PhysionetChallenge2012-set-a.csv.gz": (
        "8f92794cb8ecc4e61ba5aea6ab4b5d983e9aa362a15d10ba41c09b86bfb09894",
        _ICU,
    ),
    "physionet2012/PhysionetChallenge2012-set-b.csv.gz": (
        "78339c5a7f30021c44d51618df2fb64d577536f420180f39f21e87d422a709e0",
        _ICU,
    ),
    "cbis-ddsm/calc_case_description_train_set.csv": (
        "f7e705ac8badaf4d637519b0f2324b1f6e540325ecabeab582806421273bfb45",
        _CBIS,
    ),
    "cbis-ddsm/calc_case_description_test_set.csv": (
        "1a94adc4290f020e92d8e987992fb48ddc256e7b71e8d8f5b7a96f2cdd645673",
        _CBIS,
    ),
    "musk/musk1.arff": (
        "a517b35e092823b75d9178dd135946b09fda097d2d88835e98e6ab692380c1bc",
        "Andmo2004/DBSCAN-TO-MIL-TFG/117c541d71c5b02721df1a239744b3ad928ee2d8/datasets",
    ),
}
SERVER = "https://raw.githubusercontent.com"


def local_copy(name: str) -> Path | None:
    """The file in the folder that TOOLKIT_DATA names, or else among earlier downloads."""
    return next((path for path in _places(name) if path.is_file()), None)


def _places(name: str) -> list[Path]:
    folders = [os.environ.get("TOOLKIT_DATA"), CACHE / "data"]
    return [Path(folder).expanduser() / name for folder in folders if folder]


def fetch(*names: str) -> list[Path]:
    """The paths of these files, each checked against its sha256."""
    urls = {name: f"{SERVER}/{FILES[name][1]}/{Path(name).name}" for name in names}
    pooch.get_logger().setLevel("WARNING")  # it would print this machine's paths in a notebook
    paths = []
    for name in names:
        checksum, path = FILES[name][0], local_copy(name)
        if path is None:
            path = _places(name)[-1]
            try:
                downloader = pooch.HTTPDownloader(timeout=10)
                pooch.retrieve(urls[name], checksum, path.name, path.parent, downloader=downloader)
            except (OSError, ValueError) as error:
                steps = [f"  {urls[n]}\n    as {_places(n)[0]}" for n in names if not local_copy(n)]
                cause = "its checksum differs" if isinstance(error, ValueError) else "no answer"
                raise FileNotFoundError(
                    f"The download failed ({cause}). On a machine with a network, "
                    "get\n" + "\n".join(steps) + "\nor put the file under the same two last names "
                    "in another folder, and set TOOLKIT_DATA to that folder."
                ) from None
        elif pooch.file_hash(str(path)) != checksum:
            raise ValueError(
                f"{path} is not the published file: its checksum differs, as it would after saving "
                f"it from a spreadsheet. Replace it with {urls[name]}."
            )
        paths.append(path)
    return paths
