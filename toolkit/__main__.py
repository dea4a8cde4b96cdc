"""The command line: `python -m toolkit` with `course FOLDER`, `data FOLDER` or `compile`."""

import argparse

from toolkit.course.handout import gather_data, hand_out


def compile_kernels() -> None:
    """Run every method once on a small table, so that no notebook waits for the compiler."""
    from toolkit import (
        aggregation,
        clustering,
        complexity,
        datasets,
        evaluation,
        flattening,
        regression,
        relevance,
        studies,
        trees,
        widgets,
    )

    table = datasets.make_microcalcifications(20).frame[["patient", "holes", "area", "diagnosis"]]
    studies.compare_flattenings(table, n_splits=3, n_repeats=1)
    results = table.assign(time=(table["holes"] + 1).astype("datetime64[s]"), value=table["area"])
    flattening.flatten(results, time="time", variable="holes", window=(None, None))
    icu = datasets.make_icu(100)
    for model in [
        trees.C45Classifier(group_levels=True, costs="balanced", windows=2),
        trees.C45RulesClassifier(),
        trees.ID3Classifier(),
        trees.BoostedC45Classifier(3),
    ]:
        model.fit(icu.X, icu.y).explain(icu.X[:1])
    trees.RegressionTree().fit(icu.X, icu.frame["icu_days"])
    regression.PointsClassifier().fit(icu.X, icu.y)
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
    widgets.ComplexityExplorer()  # builds the charts' script


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m toolkit")
    commands = parser.add_subparsers(dest="command", required=True)

    ahead = commands.add_parser("compile", help="compile the methods for this machine ahead of use")
    ahead.add_argument("--shared", action="store_true", help="for all users of this installation")

    course = commands.add_parser("course", help="copy the course's notebooks into a folder")
    course.add_argument("folder", help="created if needed; a file changed there is left as it is")
    course.add_argument("--solutions", action="store_true", help="add the subfolder solutions/")

    data = commands.add_parser("data", help="gather the public data for a machine with no network")
    data.add_argument("folder", help="created if needed")
    return parser


def main() -> None:
    parser = make_parser()
    arguments = parser.parse_args()
    if arguments.command == "compile":
        compile_kernels()
        if arguments.shared:
            from toolkit.runtime.compiling import share

            try:
                share()
            except OSError as error:
                parser.exit(1, f"--shared needs the right to write the package's folder. {error}\n")
    elif arguments.command == "data":
        try:
            print(gather_data(arguments.folder))
        except (OSError, ValueError) as error:
            parser.exit(1, f"{error}\n")
    else:
        try:
            print(hand_out(arguments.folder, solutions=arguments.solutions))
        except OSError as error:
            parser.exit(1, f"The course cannot go in {arguments.folder!r}. {error}\n")


if __name__ == "__main__":
    main()
