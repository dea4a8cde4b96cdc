"""Flattening."""

import numpy as np
import pandas as pd

from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.evaluation import Evaluation, evaluate
from toolkit.neighbors import IBkClassifier


def exercise_1(tiny: pd.DataFrame) -> Key:
    specks = tiny[tiny["patient"] == "A"]
    area, elongation = specks["area"], specks["elongation"]
    return Key(
        elongation[area.idxmax()],
        {
            "That is her highest elongation. The area picks the speck, and the whole of that "
            "speck's row is kept.": elongation.max(),
            "That is the speck's area. Give its elongation.": area.max(),
            "That is her mean. Here one real speck stands for her.": elongation.mean(),
        },
        hint="Find A's row with the greatest area, and read along it.",
    )


def exercise_2(confusion: pd.DataFrame) -> Key:
    counts = confusion.to_numpy()
    specificity, sensitivity = shares = np.diag(counts) / counts.sum(axis=1)
    return Key(
        shares.mean(),
        {
            "That is the plain accuracy, in which the commoner class counts for more.": (
                np.trace(counts) / counts.sum()
            ),
            "That is the sensitivity alone.": sensitivity,
            "That is the specificity alone.": specificity,
            "You divided by the patients predicted to be in each class. Divide by those who truly "
            "are in it.": (np.diag(counts) / counts.sum(axis=0)).mean(),
        },
        hint="Find the proportion of each row that was classified correctly, and take the mean.",
    )


def exercise_3(data: Dataset, leaky: Evaluation) -> Key:
    shapes = data.X.drop(columns=data.X.filter(like="box_").columns)
    split, whole = (
        evaluate(IBkClassifier(1), shapes, data.y, groups).metrics.at["accuracy", "value"]
        for groups in (None, data.groups)
    )
    return Key(
        split,
        {
            "That is the accuracy with the `box_` columns still in. `drop` returns a new table.": (
                leaky.metrics.at["accuracy", "value"]
            ),
            "That keeps the patients whole. To commit the leak, leave out `groups`.": whole,
        },
        hint="Change only the table in the cell that made `leaky`, and give three decimals.",
        within=0.001,
    )
