"""Each method beside its peers. A race takes a table and gives our call and theirs."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.r import InR
from benchmarks.tables import as_numbers
from benchmarks.tree_peers import intelex_forest, lightgbm_boosting, lightgbm_tree
from toolkit import (
    aggregation,
    association,
    clustering,
    complexity,
    evaluation,
    flattening,
    io,
    neighbors,
    relevance,
    trees,
)

Race = tuple[Callable[[], Any], dict[str, Callable[[], Any]]]


def c45(X: pd.DataFrame, y: np.ndarray) -> Race:
    numbers, peer = as_numbers(X), DecisionTreeClassifier(criterion="entropy", random_state=0)
    return lambda: trees.C45Classifier().fit(X, y), {"scikit-learn": lambda: peer.fit(numbers, y)}


def c45_and_binned_tree(X: pd.DataFrame, y: np.ndarray) -> Race:
    numbers, peer = as_numbers(X), lightgbm_tree(X, y)
    ours, peers = c45(X, y)
    return ours, peers | {"LightGBM": lambda: peer.fit(numbers, y)}


def rules(X: pd.DataFrame, y: np.ndarray) -> Race:
    return lambda: trees.C45RulesClassifier().fit(X, y), c45(X, y)[1]


def regression(X: pd.DataFrame, y: np.ndarray) -> Race:
    """Both grow until a branch would hold fewer than ten rows."""
    numbers, peer = as_numbers(X), DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    days = np.nansum(numbers[:, :5], axis=1) + y + np.random.default_rng(0).normal(size=len(y))
    ours = trees.RegressionTree(max_depth=None, min_share=10 / len(y))
    return lambda: ours.fit(X, days), {"scikit-learn": lambda: peer.fit(numbers, days)}


def predicting(model: Any, n_rows: int) -> Callable[[pd.DataFrame, np.ndarray], Race]:
    """Both are fitted on the table, and are given a DataFrame of so many rows."""

    def race(X: pd.DataFrame, y: np.ndarray) -> Race:
        ours, new = model.fit(X, y), X.sample(n_rows, replace=True, random_state=0)
        peer = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X, y)
        return lambda: ours.predict(new), {"scikit-learn": lambda: peer.predict(new)}

    return race


def measures(X: pd.DataFrame, y: np.ndarray) -> Race:
    numbers = as_numbers(X)

    def assembled(library: str) -> None:
        import quitefastmst

        quitefastmst.mst_euclid(numbers)
        for label in np.unique(y):
            own, others = numbers[y == label], numbers[y != label]
            if library == "quitefastmst":
                quitefastmst.knn_euclid(own, 1)
                quitefastmst.knn_euclid(others, 1, own)
            else:
                NearestNeighbors(n_neighbors=1, n_jobs=-1).fit(own).kneighbors()
                NearestNeighbors(n_neighbors=1, n_jobs=-1).fit(others).kneighbors(own)

    def problexity() -> None:
        from problexity.classification import n1, n2

        n1(numbers, y), n2(numbers, y)

    def pymfe() -> None:
        from pymfe.mfe import MFE

        MFE(groups=["complexity"], features=["n1", "n2"]).fit(numbers, y).extract()

    peers: dict[str, Callable[[], Any]] = {"problexity": problexity, "pymfe": pymfe}
    if len(y) > 1000:  # where those two take many seconds, or run out of memory
        peers = {"quitefastmst + scikit-learn": lambda: assembled("scikit-learn")}
        if X.shape[1] < 10:
            peers["quitefastmst"] = lambda: assembled("quitefastmst")
    return lambda: complexity.measure(X, y), peers


def ibk(X: pd.DataFrame, y: np.ndarray) -> Race:
    numbers, peer = as_numbers(X), KNeighborsClassifier(3, n_jobs=-1)
    return (
        lambda: neighbors.IBkClassifier(3).fit(X[::2], y[::2]).predict(X[1::2]),
        {"scikit-learn": lambda: peer.fit(numbers[::2], y[::2]).predict(numbers[1::2])},
    )


def boosting(X: pd.DataFrame, y: np.ndarray) -> Race:
    numbers, peer = as_numbers(X), lightgbm_boosting(X, y)
    return lambda: trees.BoostedC45Classifier().fit(X, y), {
        "LightGBM": lambda: peer.fit(numbers, y)
    }


def folds(X: pd.DataFrame, y: np.ndarray) -> Race:
    """The same tree on 30 folds. Ours also gives intervals."""
    tree, cv = trees.C45Classifier(), RepeatedStratifiedKFold(n_splits=10, n_repeats=3)
    scoring = ["accuracy", "roc_auc"]
    return lambda: evaluation.evaluate(tree, X, y, n_splits=10, n_repeats=3), {
        "scikit-learn": lambda: cross_validate(tree, X, y, cv=cv, scoring=scoring)
    }


def reading(X: pd.DataFrame, y: np.ndarray) -> Race:
    file = tempfile.NamedTemporaryFile(suffix=".csv")  # noqa: SIM115
    X.round(4).to_csv(file.name, index=False)
    return lambda: io.read_table(file.name), {"pandas": lambda: pd.read_csv(file.name)}


def alone(call: Callable[[pd.DataFrame, np.ndarray], Any]) -> Callable[..., Race]:
    return lambda X, y: (lambda: call(X, y), {})


def medoids(X: pd.DataFrame, y: np.ndarray) -> Race:
    long = X.assign(patient=np.arange(len(y)) // 10)
    return lambda: flattening.flatten(long, label=None, method="medoid"), {}


def mean(X: pd.DataFrame, y: np.ndarray) -> Race:
    patients = np.arange(len(y)) // 10
    long = X.assign(patient=patients, diagnosis=y[patients])
    return lambda: flattening.flatten(long), {"pandas": lambda: long.groupby("patient").mean()}


def laboratory(per_patient: int, text: bool, shuffled: bool) -> Callable[..., Race]:
    """30 tests over 48 hours. With `text`, ids and tests are text and the times are dates."""

    def race(X: pd.DataFrame, y: np.ndarray) -> Race:
        import polars as pl

        random = np.random.default_rng(0)
        n_patients = len(y) // per_patient + 1
        patients, tests, minutes = random.integers([[n_patients], [30], [2880]], size=(3, len(y)))
        test = pd.Categorical.from_codes(tests, [f"test {number}" for number in range(30)])
        long = pd.DataFrame({"patient": patients, "test": test, "time": minutes / 60})
        long["value"] = X.iloc[:, 0].round(3).to_numpy()
        options: dict[str, Any] = {"window": (0, 48)}
        hour = pl.col("time")
        value = pl.col("value")
        if text:
            long = long.astype({"patient": "str", "test": "str"})
            long["admitted"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * patients, "min")
            long["time"] = long["admitted"] + pd.to_timedelta(minutes, "min")
            options = {"window": ("0h", "48h"), "since": "admitted"}
            hour = (hour - pl.col("admitted")).dt.total_seconds() / 3600
        if not shuffled:
            long = long.sort_values(["patient", "time"], ignore_index=True)
        frame = pl.from_pandas(long).lazy().with_columns(hour=hour)  # converted outside the timing
        hour = pl.col("hour")

        def polars(engine: str) -> object:
            """The slope comes from plain means, which polars groups faster than a covariance."""
            series = frame.filter(hour.is_between(0, 48)).group_by("patient", "test")
            statistics = series.agg(
                first=value.min_by(hour),
                last=value.max_by(hour),
                lowest=value.min(),
                highest=value.max(),
                count=pl.len(),
                t=hour.mean(),
                v=value.mean(),
                tv=(hour * value).mean(),
                tt=(hour * hour).mean(),
            )
            means = ["t", "v", "tv", "tt"]
            t, v, tv, tt = map(pl.col, means)
            statistics = statistics.with_columns(slope=(tv - t * v) / (tt - t * t)).drop(means)
            return statistics.collect(engine=engine).pivot("test", index="patient").sort("patient")

        ours = partial(
            flattening.flatten, long, label=None, time="time", variable="test", **options
        )
        return ours, {
            f"polars, {name}": partial(polars, name) for name in ("in-memory", "streaming")
        }

    return race


def kohonen(X: pd.DataFrame, y: np.ndarray) -> Race:
    side, numbers = 10 if len(y) <= 1000 else 20, as_numbers(X, filled=True)

    def somoclu() -> None:
        from somoclu import Somoclu

        Somoclu(side, side).train(numbers.astype("float32"), epochs=10)

    call = f"som(X, somgrid({side}, {side}), rlen = 10, mode = 'pbatch', cores = 2)"
    peers = {"somoclu": somoclu, "R kohonen": InR("kohonen", call, numbers)}
    return lambda: clustering.SOM((side, side), scale=None).fit(X), peers


def cmeans(m: float) -> Callable[[pd.DataFrame, np.ndarray], Race]:
    """5 clusters, 50 iterations and one start."""

    def race(X: pd.DataFrame, y: np.ndarray) -> Race:
        from fcmeans import FCM
        from skfuzzy import cmeans

        numbers, ours = (
            as_numbers(X, filled=True),
            clustering.FuzzyCMeans(5, m, max_iter=50, tol=0, n_init=1),
        )

        def fcmeans() -> None:
            peer = FCM(n_clusters=5, m=m, max_iter=50)
            peer.error = 0  # or it could stop early. Its constructor refuses 0.
            peer.fit(numbers)

        return lambda: ours.fit(X), {
            "fuzzy-c-means": fcmeans,
            "scikit-fuzzy": lambda: cmeans(numbers.T, 5, m, 0, 50, seed=0),
        }

    return race


def correlations(X: pd.DataFrame, y: np.ndarray) -> Race:
    return lambda: association.matrix(X), {"pandas": X.corr}


def wowa(X: pd.DataFrame, y: np.ndarray) -> Race:
    numbers, n = as_numbers(X), X.shape[1]
    p, w = np.random.default_rng(0).dirichlet(np.ones(n), 2)

    def vectorised() -> np.ndarray:
        order = np.argsort(-numbers, axis=1)
        heights = np.interp(p[order].cumsum(axis=1), np.arange(n + 1) / n, np.r_[0, w.cumsum()])
        return (np.diff(heights, prepend=0) * np.take_along_axis(numbers, order, 1)).sum(axis=1)

    return lambda: aggregation.wowa(X, p, w), {"NumPy": vectorised}


def relieff(X: pd.DataFrame, y: np.ndarray) -> Race:
    from fast_select import ReliefF

    numbers, peer = as_numbers(X, filled=True), ReliefF(n_neighbors=10, backend="cpu")
    return lambda: relevance.relieff(X, y), {"fast-select": lambda: peer.fit(numbers, y)}


def suite(X: pd.DataFrame, y: np.ndarray) -> Race:
    def pymfe() -> object:
        from pymfe.mfe import MFE

        return MFE(groups=["complexity"]).fit(as_numbers(X), y).extract()

    return lambda: complexity.measure(X, y, "all"), {"pymfe": pymfe} if len(X) <= 2000 else {}


def forest(X: pd.DataFrame, y: np.ndarray) -> Race:
    """500 trees. Ours and ranger's also give their out-of-bag error."""
    numbers, peer = as_numbers(X, filled=True), intelex_forest(X, y)
    call = "ranger(x = X[, -1], y = factor(X[, 1]), num.threads = 2, verbose = FALSE)"
    return lambda: trees.ForestClassifier().fit(X, y), {
        "ranger": InR("ranger", call, np.c_[y, numbers]),
        "scikit-learn-intelex": lambda: peer.fit(numbers, y),
    }


# The work, its race, the table, and how many times as fast as the fastest peer we aim to be.
RACES = [
    ("C4.5 fit", c45_and_binned_tree, (1_000, 100), 2),
    ("C4.5 fit", c45_and_binned_tree, (100_000, 20), 2),
    ("C4.5 fit", c45_and_binned_tree, (100_000, 20, "mixed"), 2),
    ("C4.5 fit", c45_and_binned_tree, (200_000, 8, "rounded"), 2),
    ("C4.5 fit", c45_and_binned_tree, (4_000, 200, "PhysioNet"), 2),
    ("C4.5 fit, beside exact trees", c45, (1_000, 100), 3),
    ("C4.5 fit, beside exact trees", c45, (100_000, 20), 5),
    ("C4.5 fit, beside exact trees", c45, (100_000, 20, "mixed"), 2),
    ("C4.5 fit, beside exact trees", c45, (30_000, 40, "10 classes"), 2),
    ("C4.5 fit, beside exact trees", c45, (200_000, 8, "rounded"), 3),
    ("C4.5 fit, beside exact trees", c45, (1_000, 2_000, "wide"), 2),
    ("C4.5 fit, beside exact trees", c45, (30_000, 20, "20 classes"), 2),
    ("C4.5 fit, beside exact trees", c45, (30_000, 20, "1,000 levels"), 2),
    ("C4.5 fit, beside exact trees", c45, (30_000, 20, "half missing"), 2),
    ("C4.5 fit, beside exact trees", c45, (100_000, 20, "duplicates"), 3),
    ("C4.5 fit, beside exact trees", c45, (50_000, 20, "sorted"), 2),
    ("C4.5 fit, beside exact trees", c45, (4_000, 200, "PhysioNet"), 3),
    ("C4.5 fit", alone(trees.C45Classifier().fit), (1_000_000, 20), 0),
    ("C4.5 fit", alone(trees.C45Classifier().fit), (1_000_000, 20, "mixed"), 0),
    ("Boosted C4.5 fit", boosting, (5_000, 20), 2),
    ("Boosted C4.5 fit", boosting, (4_000, 200, "PhysioNet"), 2),
    ("Boosted C4.5 fit", boosting, (100_000, 20), 2),
    ("Boosted C4.5 fit", boosting, (100_000, 20, "mixed"), 2),
    ("Boosted C4.5 fit", boosting, (30_000, 40, "10 classes"), 2),
    ("Rules fit", rules, (100_000, 20), 1),
    ("Rules fit", rules, (100_000, 20, "mixed"), 1),
    ("Regression tree fit", regression, (100_000, 20), 1),
    ("Regression tree fit", regression, (100_000, 20, "mixed"), 1),
    *[
        (f"{name} predict, {n:,} row{'s' * (n > 1)}", predicting(model, n), (100_000, 20), 2)
        for name, model in [
            ("C4.5", trees.C45Classifier()),
            ("Rules", trees.C45RulesClassifier()),
            ("Regression tree", trees.RegressionTree()),
        ]
        for n in (1, 1_000_000)
    ],
    ("Both measures", measures, (216, 21), 4),
    ("Both measures", measures, (5_000, 20), 2),
    ("Both measures", measures, (50_000, 20), 5),
    ("Both measures", measures, (200_000, 5), 2),
    ("Both measures", measures, (10_000, 100, "10 classes"), 2),
    ("Both measures", measures, (50_000, 6, "rounded"), 2),
    ("All 24 measures", suite, (2_000, 20), 10),
    ("All 24 measures", suite, (50_000, 20), 0),
    ("Forest", forest, (500, 30, "Wisconsin"), 2),
    ("Forest", forest, (10_000, 20), 2),
    ("Forest", forest, (5_000, 40, "mixed"), 2),
    ("Forest", forest, (3_000, 20, "20 classes"), 2),
    ("Forest", forest, (4_000, 200, "PhysioNet"), 2),
    ("IB3 fit and predict", ibk, (40_000, 20), 2),
    ("IB3 fit and predict", ibk, (200_000, 5), 2),
    ("Flatten by mean", mean, (1_000_000, 20), 1),
    ("Flatten by mean", mean, (5_000_000, 20), 1),
    ("Flatten by medoid", medoids, (5_000_000, 20), 0),
    ("Laboratory table, 60 results each", laboratory(60, False, False), (3_000_000, 4), 2),
    ("Laboratory table, 60 each, text, shuffled", laboratory(60, True, True), (3_000_000, 4), 2),
    ("Laboratory table, 600 results each", laboratory(600, False, False), (3_000_000, 4), 2),
    ("Laboratory table, 600 each, text, shuffled", laboratory(600, True, True), (3_000_000, 4), 2),
    ("Laboratory table, 60 each, text", laboratory(60, True, False), (3_000, 4), 2),
    ("Kohonen map, 10 × 10", kohonen, (1_000, 30), 4),
    ("Kohonen map, 20 × 20", kohonen, (100_000, 30), 15),
    ("Kohonen map, 20 × 20", kohonen, (20_000, 60, "mixed"), 2),
    ("Kohonen map, 5,000 cells", alone(clustering.SOM().fit), (1_000_000, 20), 0),
    ("Fuzzy c-means, m = 2", cmeans(2), (1_000, 17), 3),
    ("Fuzzy c-means, m = 2", cmeans(2), (200_000, 20), 6),
    ("Fuzzy c-means, m = 1.2", cmeans(1.2), (200_000, 20), 6),
    ("Fuzzy c-means, m = 1.2", cmeans(1.2), (20_000, 100, "mixed"), 2),
    ("Fuzzy c-means, m = 1.2", cmeans(1.2), (2_000, 30, "mixed"), 2),
    ("Fuzzy c-means, m = 1.2", cmeans(1.2), (4_000, 200, "PhysioNet"), 2),
    ("Association matrix", correlations, (20_000, 200), 2),
    ("WOWA", wowa, (1_000_000, 19), 5),
    ("WOWA", wowa, (50_000, 300), 2),
    ("ReliefF", relieff, (2_000, 50), 2),
    ("ReliefF", relieff, (20_000, 30, "10 classes"), 2),
    ("ReliefF", relieff, (5_000, 40, "mixed"), 2),
    ("Cross-validation", folds, (1_000, 20), 1),
    ("Reading CSV", reading, (300_000, 20, "mixed"), 0.5),
    ("Reading CSV", reading, (100_000, 20), 0),
    ("Reading CSV", reading, (500, 4_000, "mixed"), 0),
]
