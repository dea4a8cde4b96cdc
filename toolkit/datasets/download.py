"""Finding a public file on this machine, or else downloading it once."""

import os
from pathlib import Path

import pooch

from toolkit.runtime.compiling import CACHE

# Where each file lives under the data folder: its sha256, and a GitHub copy pinned to a commit.
_CBIS = "harshithach999/CS-5610-100/0f79318710c42ee32d734d235756a491d4eb3550"
_ICU = "alistairewj/challenge2012/79f7b08494f95fa43b20eac3e36f424d5ee78f1d/data"
_NHANES = "protobi/nhanes-continuous/06ceda0574932c496c95faffda5bd2d091cd9705"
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
    "nhanes/SLQ_D.xpt.gz": (
        "d5c7a2a3796147cddafca63d3ccab27cd5e33f9561c7f3c4be9efdc7d8b4bf06",
        f"{_NHANES}/Questionnaire",
    ),
    "nhanes/SLQ_E.xpt.gz": (
        "809c3c9495c80e319146daef2c07d0c69f3cdee53a553ce42b35a8ff5b75cfb2",
        f"{_NHANES}/Questionnaire",
    ),
    "nhanes/DEMO_D.xpt.gz": (
        "dde3c71fd2071127ef509d3b43736374e7a4d71ca315fe3f0d2886b35ea73554",
        f"{_NHANES}/Demographics",
    ),
    "nhanes/DEMO_E.xpt.gz": (
        "c69aa020f0faa5b4f443204d72d46514f3350e3070229474def6373b66ff2495",
        f"{_NHANES}/Demographics",
    ),
    "nhanes/BMX_D.xpt.gz": (
        "15a7b81f4f4051d0f934e58b3b088aa0db693ad4b53d0683a02301c46453a35e",
        f"{_NHANES}/Examination",
    ),
    "nhanes/BMX_E.xpt.gz": (
        "23da3d39ba274942f48029b5e8115b76b0a0a79e97b10da94e1d1bd959584174",
        f"{_NHANES}/Examination",
    ),
    "nhanes/BPQ_D.xpt.gz": (
        "b73d47d911508d8f559e1987fea9fe5398f1f430220c22ccdf1e48dd320d0da6",
        f"{_NHANES}/Questionnaire",
    ),
    "nhanes/BPQ_E.xpt.gz": (
        "ffdd2c5d435f2afeac4a1829cbc37f636921698549646296373dbc8ea439c4a4",
        f"{_NHANES}/Questionnaire",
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
