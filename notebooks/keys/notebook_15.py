"""Learning the weights."""

from sklearn.metrics import roc_auc_score

from toolkit import datasets
from toolkit.aggregation import Genetic, WOWAClassifier
from toolkit.course.key import Key


def _fit(**changes: object) -> WOWAClassifier:
    """The notebook's `make_wowa`, fitted to the clinic."""
    clinic = datasets.make_apnea()
    model = WOWAClassifier(positive="apnea", calibrate=False)
    model.set_params(**datasets.apnea_expert(), **changes)
    return model.fit(clinic.X[clinic.variable_sets["expert"]], clinic.y)


def exercise_1() -> Key:
    rise = _fit().importance_ - _fit(learner=None).importance_
    return Key(
        rise.idxmax(),
        {"That one is lowered most. Subtract the expert's from the learned ones.": rise.idxmin()},
        hint="Subtract `unchanged.importance_` from `shrunk.importance_`, and use `.idxmax()`.",
    )


def exercise_2() -> Key:
    clinic = datasets.make_apnea()
    test = datasets.make_apnea(2000, random_state=100)
    has_apnea = test.y == "apnea"
    firm = _fit(shrinkage=20)
    return Key(
        roc_auc_score(has_apnea, firm.scores(test.X)),
        {
            "That is on the clinic's own patients. Evaluate it on `test`.": (
                roc_auc_score(clinic.y == "apnea", firm.scores(clinic.X))
            ),
            "That is with the default shrinkage. Pass `shrinkage=20` to `make_wowa`.": (
                roc_auc_score(has_apnea, _fit().scores(test.X))
            ),
            "That uses the predicted classes. An AUC needs the model's `scores`.": (
                roc_auc_score(has_apnea, firm.predict(test.X) == "apnea")
            ),
        },
        hint="Fit on `X` and `y`, then use `roc_auc_score` as for the learning curves.",
        within=0.001,
    )


def exercise_3() -> Key:
    broad = Genetic(population=80, generations=15, mutation=0.05)
    return Key(
        _fit(learner=broad, shrinkage=0).loss_,
        {
            "That is the default genetic algorithm. Pass `learner=broad`.": (
                _fit(learner="genetic", shrinkage=0).loss_
            ),
            "That is with the default shrinkage. Pass `shrinkage=0`.": _fit(learner=broad).loss_,
        },
        hint="Fit `make_wowa(learner=broad, shrinkage=0)` to `X` and `y`, and read its `loss_`.",
        within=0.001,
    )
