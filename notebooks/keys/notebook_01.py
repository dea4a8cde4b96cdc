"""Flattening."""

import numpy as np

from toolkit import datasets
from toolkit.course.key import Key
from toolkit.evaluation import evaluate
from toolkit.neighbors import IBkClassifier


def exercise_1() -> Key:
    area = np.array([0.1, 0.4, 0.6])
    elongation = np.array([4.0, 1.6, 1.0])
    return Key(
        elongation[area.argmax()],
        {
            "That is her highest elongation. The area picks the speck, and the whole of that "
            "speck's row is kept.": elongation.max(),
            "That is the speck's area. Give its elongation.": area.max(),
            "That is her mean. Here one real speck is kept.": elongation.mean(),
        },
        hint="Find A's row with the greatest area, and read along it.",
    )


def exercise_2() -> Key:
    counts = np.array([[136, 24], [14, 26]])  # true classes down, benign first
    specificity, sensitivity = np.diag(counts) / counts.sum(axis=1)
    return Key(
        (sensitivity + specificity) / 2,
        {
            "That is the plain accuracy, in which the more common class counts for more.": (
                np.trace(counts) / counts.sum()
            ),
            "That is the sensitivity alone.": sensitivity,
            "That is the specificity alone.": specificity,
            "You divided by the patients predicted to be in each class. Divide by those who truly "
            "are in it.": (np.diag(counts) / counts.sum(axis=0)).mean(),
        },
        hint="Find the proportion of each row that was classified correctly, and take the mean.",
    )


def exercise_3() -> Key:
    data = datasets.make_microcalcifications()
    shapes = data.X.drop(columns=data.X.filter(like="box_").columns)
    leaky = evaluate(IBkClassifier(1), shapes, data.y, groups=False)
    honest = evaluate(IBkClassifier(1), shapes, data.y, groups=data.groups)
    with_position = evaluate(IBkClassifier(1), data.X, data.y, groups=False)
    return Key(
        leaky.metrics.at["accuracy", "value"],
        {
            "That is with the four columns still in. Pass `shapes` in place of `data.X`.": (
                with_position.metrics.at["accuracy", "value"]
            ),
            "That splits by patient. To commit the leak, pass `groups=False`.": (
                honest.metrics.at["accuracy", "value"]
            ),
        },
        hint="Copy the line that made `leaky`, and change only its table.",
        within=0.001,
    )


def exercise_4() -> Key:
    malignant = np.array([0.9, 0.8, 0.3])
    benign = np.array([0.7, 0.4, 0.2, 0.1])
    is_higher = malignant[:, None] > benign
    return Key(
        is_higher.mean(),
        {
            "That is the number of pairs in the right order. Divide it by all the pairs.": (
                is_higher.sum()
            ),
            "That counts the pairs in which the benign patient is higher.": 1 - is_higher.mean(),
            "That is the accuracy at a threshold of 0.5. The AUC compares pairs of patients.": (
                np.concatenate([malignant >= 0.5, benign < 0.5]).mean()
            ),
        },
        hint="For each malignant patient, count the benign patients who have a lower risk.",
    )
