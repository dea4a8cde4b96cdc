"""The command line: `python -m toolkit compile`."""

import argparse

from toolkit import (
    aggregation,
    clustering,
    complexity,
    datasets,
    evaluation,
    relevance,
    studies,
    trees,
)


def compile_kernels() -> None:
    """Run every method once on a small table, so that no notebook waits for the compiler."""
    table = datasets.make_microcalcifications(20).frame[["patient", "holes", "area", "diagnosis"]]
    studies.compare_flattenings(table, n_splits=3, n_repeats=1)
    icu = datasets.make_icu(100)
    for model in [
        trees.C45Classifier(group_levels=True, costs="balanced", windows=2),
        trees.C45RulesClassifier(),
        trees.ID3Classifier(),
    ]:
        model.fit(icu.X, icu.y).explain(icu.X[:1])
    trees.RegressionTree().fit(icu.X, icu.frame["icu_days"])
    for training in ("batch", "online"):
        clustering.SOM(training=training).fit(icu.X).topographic_error(icu.X)
    clustering.FuzzyCMeans().fit(icu.X)
    clustering.CondorcetClustering().fit(icu.X)
    aggregation.wowa([0, 1])
    trees.ForestClassifier(2, importance=True).fit(icu.X, icu.y).votes(icu.X)
    evaluation.LVQClassifier().fit(icu.X, icu.y)
    complexity.measure(icu.X, icu.y, "all")
    complexity.hard_columns(icu.X, icu.y)
    relevance.relieff(icu.X, icu.y)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m toolkit")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compile", help="compile the methods for this machine ahead of use")
    parser.parse_args()
    compile_kernels()
