"""Real tables."""

import pandas as pd

from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.evaluation import evaluate
from toolkit.neighbors import IBkClassifier
from toolkit.trees import C45Classifier


def exercise_1(cbis: Dataset) -> Key:
    malignant = cbis.y == "malignant"
    by_patient = malignant.groupby(cbis.groups)
    return Key(
        by_patient.any().mean(),
        {
            "That is the proportion of rows, and a patient has several.": malignant.mean(),
            "That misses the women who have a benign finding too.": by_patient.all().mean(),
            "That is the proportion with no cancer.": 1 - by_patient.any().mean(),
        },
        hint='Flatten with mixed_labels="malignant", and give three decimals.',
        within=0.001,
    )


def exercise_2(flat: pd.DataFrame) -> Key:
    tree = C45Classifier(min_cases=20).fit(flat.drop(columns="diagnosis"), flat["diagnosis"])
    column, _, level, *_ = tree.export_text().split()
    return Key(
        column,
        {
            "That is the outcome. Drop it from the columns that the tree may use.": "diagnosis",
            "That is one of the column's levels. Give the column's name.": level.rstrip(":"),
        },
        hint="Fit the model, and read the start of its `export_text()`.",
    )


def exercise_3(musk: Dataset) -> Key:
    leaky, honest = (
        evaluate(IBkClassifier(1), musk.X, musk.y, groups).metrics.at["accuracy", "value"]
        for groups in (None, musk.groups)
    )
    return Key(
        leaky - honest,
        {
            "That is the accuracy with the leak. Take the honest one from it.": leaky,
            "That is the honest accuracy. Take it from the one with the leak.": honest,
            "The sign is wrong: the leak is the run without `groups`.": honest - leaky,
        },
        hint="Give the difference of two accuracies, as a proportion.",
    )
