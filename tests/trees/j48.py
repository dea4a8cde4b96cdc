"""Random mixed tables with missing values, and Weka's J48 as a black box to compare with.

`python -m tests.trees.j48 WEKA_JAR [ARFF ...]` checks our trees, leaf weights and probabilities
against J48 itself, and that j48_trees.txt still holds J48's trees. With `--record` it writes that
file, which lets the ordinary tests make the same comparison without Java. J48 runs in one JVM,
through RunJ48.java, which needs a JDK.
"""

import argparse
import hashlib
import random
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from toolkit.io import read_table
from toolkit.trees import C45Classifier

N_TABLES = 300
RECORD = Path(__file__).with_name("j48_trees.txt")
RUNNER = Path(__file__).with_name("RunJ48.java")


def random_case(seed):
    """An ARFF file's text, and settings. It has ties, rare and unused levels, and empty columns."""
    rng = random.Random(seed)
    n = rng.choice([8, 15, 30, 60, 120, 250, 600, 1500]) if seed % 100 else 30_000
    n_classes, header, columns = rng.choice([2, 2, 3, 5]), [], []
    scores = [[0.0] * n_classes for _ in range(n)]
    for c in range(rng.randint(1, 9)):
        hidden, missing = [rng.random() for _ in range(n)], rng.choice([0, 0, 0.05, 0.2, 0.5])
        if rng.random() < 0.5:
            steps = rng.choice([1, 2, 5, 20, 1000])
            values = [f"{int(h * steps) / 10 - 3:.1f}" for h in hidden]
            header.append(f"@attribute c{c} numeric")
        else:
            k = rng.choice([2, 2, 3, 4, 7, 15])
            values = [f"v{int(h**1.5 * k)}" for h in hidden]
            levels = [f"v{level}" for level in range(k + (rng.random() < 0.3))]
            rng.shuffle(levels)
            header.append(f"@attribute c{c} {{{','.join(levels)}}}")
        missing = 1 if rng.random() < 0.02 else missing
        columns.append(["?" if rng.random() < missing else value for value in values])
        effects = [[rng.random() for _ in range(n_classes)] for _ in range(3)]
        for row, h in zip(scores, hidden, strict=True):
            row[:] = [s + e for s, e in zip(row, effects[int(h * 3)], strict=True)]
    noise, labels = rng.choice([0, 0.1, 0.3]), []
    means = [sum(each) / n for each in zip(*scores, strict=True)]
    for row in scores:
        likeliest = max(range(n_classes), key=lambda k, row=row: row[k] - means[k])
        labels.append(f"k{rng.randrange(n_classes) if rng.random() < noise else likeliest}")
    labels[:2] = "k0", "k1"
    declared = [f"k{k}" for k in range(n_classes + (rng.random() < 0.2))]
    rng.shuffle(declared)
    header.append(f"@attribute class {{{','.join(declared)}}}")
    rows = map(",".join, zip(*columns, labels, strict=True))
    settings = {"min_cases": rng.choice([2, 2, 2, 1, 5])}
    settings |= rng.choice([{}, {}, {"prune": False}, {"confidence": 0.1}, {"confidence": 0.5}])
    return "\n".join(["@relation random", *header, "@data", *rows]), settings


def our_model(path, settings):
    table = read_table(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    return C45Classifier(**settings, smoothing=0).fit(X, y), X, y


def shape(text):
    """A tree's tests and classes, without the leaves' weights."""
    return re.sub(r" \([\d./]+\)$", "", text.strip(), flags=re.MULTILINE)


def digest(text):
    return hashlib.sha256(shape(text).encode()).hexdigest()[:12]


def _weights(text):
    return [
        (float(n), float(e or 0)) for n, e in re.findall(r"\(([\d.]+)/?([\d.]*)\)$", text, re.M)
    ]


def _options(path, settings):
    options = ["-t", str(path), "-M", str(settings.get("min_cases", 2))]
    if settings.get("prune", True):
        return [*options, "-C", str(settings.get("confidence", 0.25))]
    return [*options, "-U"]


def run_j48(jar, cases):
    """For each file and its settings, what J48 prints as its tree and as its predictions."""
    commands = []
    for path, settings in cases:
        options = _options(path, settings)
        commands.append([*options, "-no-cv"])
        commands.append([*options, "-T", str(path), "-p", "0", "-distribution"])
    lines = "".join("\t".join(command) + "\n" for command in commands)
    printed = subprocess.check_output(["java", "-cp", jar, RUNNER], input=lines, text=True)
    outputs = printed.split("\0")[:-1]
    trees = [text.split("-" * 18)[1].split("Number of Leaves")[0] for text in outputs[::2]]
    return trees, outputs[1::2]


def compare(path, settings, their_tree, their_predictions):
    """Check our tree, its leaf weights and its probabilities on one file against J48's."""
    model, X, y = our_model(path, settings)
    ours = model.export_text()
    assert shape(ours) == shape(their_tree), f"{path} {settings}\n{ours}\n{their_tree}"
    np.testing.assert_allclose(_weights(ours), _weights(their_tree), atol=0.0101, err_msg=str(path))
    lines = [line for line in their_predictions.splitlines() if "*" in line]
    given = [line.split()[-1].replace("*", "").split(",") for line in lines]
    expected = np.array(given, dtype=float)[:, y.cat.categories.get_indexer(model.classes_)]
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=0.00051, err_msg=str(path))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("jar")
    parser.add_argument("files", nargs="*")
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases = []
        for seed in range(N_TABLES):
            text, settings = random_case(seed)
            path = Path(folder, f"{seed}.arff")
            path.write_text(text)
            cases.append((path, settings))
        cases += [(file, {"prune": prune}) for file in arguments.files for prune in (True, False)]
        trees, predictions = run_j48(arguments.jar, cases)
        for (path, settings), tree, predicted in zip(cases, trees, predictions, strict=True):
            compare(path, settings, tree, predicted)
    digests = [digest(tree) for tree in trees[:N_TABLES]]
    if arguments.record:
        RECORD.write_text("\n".join(digests) + "\n")
    assert RECORD.read_text().split() == digests, "j48_trees.txt does not hold J48's trees"
    print(f"J48 grows our trees on {N_TABLES} random tables and {len(arguments.files)} files.")


if __name__ == "__main__":
    main()
