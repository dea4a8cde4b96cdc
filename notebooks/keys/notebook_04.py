"""Real tables."""

from toolkit import datasets, flattening
from toolkit.course.key import Key
from toolkit.evaluation import evaluate
from toolkit.neighbors import IBkClassifier
from toolkit.trees import C45Classifier


def exercise_1() -> Key:
    cbis = datasets.fetch_cbis_ddsm()
    malignant = cbis.y == "malignant"
    by_patient = malignant.groupby(cbis.groups)
    return Key(
        by_patient.any().mean(),
        {
            "That is the proportion of rows, and a patient has several.": malignant.mean(),
            "That misses the women who have a benign finding too.": by_patient.all().mean(),
            "That is the proportion with no cancer.": 1 - by_patient.any().mean(),
        },
        hint='Count in the table that was flattened with `mixed_labels="malignant"`.',
        within=0.001,
    )


def exercise_2() -> Key:
    flat = flattening.flatten(datasets.fetch_cbis_ddsm().frame, mixed_labels="malignant")
    tree = C45Classifier(min_cases=20).fit(flat.drop(columns="diagnosis"), flat["diagnosis"])
    column, _, level, *_ = tree.export_text().split()
    return Key(
        column,
        {
            "That is the outcome. Drop it from the columns that the tree may use.": "diagnosis",
            "That is one of the column's levels. Give the column's name.": level.rstrip(":"),
        },
        hint="Fit the tree, and read the first word of its `export_text()`.",
    )


def exercise_3() -> Key:
    musk = datasets.fetch_musk()

    def accuracy(groups: object) -> float:
        return evaluate(IBkClassifier(1), musk.X, musk.y, groups).metrics.at["accuracy", "value"]

    leaky = accuracy(False)
    honest = accuracy(musk.groups)
    return Key(
        leaky - honest,
        {
            "That is the accuracy with the leak. Subtract the one by molecule.": leaky,
            "That is the accuracy by molecule. Subtract it from the one with the leak.": honest,
            "The sign is wrong: the leak is the run with `groups=False`.": honest - leaky,
        },
        hint='Each result has its accuracy at `.metrics.at["accuracy", "value"]`.',
    )
