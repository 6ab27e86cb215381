"""Every feature beside its peer, through Python and the command line, sorted worst first.

CORPUS is a large text and TABLE a large labelled TSV. The tiny inputs are a few of their lines.
Python's times leave out imports. The command line's are whole processes, as are its peers', less
the time of `import torch` for those that train.

With --serving FOLDER it prints the tables of docs/serving.md instead. FOLDER holds a folder for
each labelled set, with train.tsv.gz and test.tsv.gz. Run nothing else meanwhile.
"""

import argparse
import csv
import math
import re
import sys
import tempfile
from contextlib import chdir
from functools import partial
from itertools import chain, islice
from pathlib import Path

import feature_cases as cases
import pandas as pd
import serving_tables
from harness import header, row, shown, timed

import w2v_torch as w2v


def full_path(name: str) -> Path:
    return Path(name).absolute()


def best_time(function) -> float:
    """Quick calls are repeated, which also leaves out compilation."""
    seconds = timed(function)[1]
    if seconds > 10:
        return seconds
    return min(seconds, timed(function, min(int(2 / seconds) + 1, 200))[1])


def all_cases(lines, corpus, frame):
    trained = w2v.train(corpus, epochs=1)
    vectors = w2v.Vectors(trained.words, trained.vectors)
    return chain(
        cases.trained_embeddings(lines),
        cases.counted_models(lines),
        cases.vector_files(vectors),
        cases.queries(vectors, lines),
        cases.baskets(lines),
        cases.pictures(vectors),
        cases.tables(frame),
        cases.classifiers(frame),
        cases.predictions(frame),
    )


def print_table(results) -> None:
    def worst(name):
        ratios = [theirs / ours for ours, theirs in results[name].values() if theirs]
        return min(ratios, default=math.inf)

    header("Feature", "Tiny", "Times faster", "Large", "Times faster")
    for name in sorted(results, key=worst):
        cells = []
        for size in ("tiny", "large"):
            ours, theirs = results[name].get(size, (None, None))
            cells += [shown(ours) if ours else "", f"{theirs / ours:.3g}" if theirs else ""]
        row(f"`{name}`" if name.startswith("w2v") else name, *cells)


def serving(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        tables = {
            "theirs": partial(serving_tables.their_models, models=Path(folder), lid=arguments.lid),
            "ours": serving_tables.our_models,
            "files": partial(serving_tables.large_files, megabytes=arguments.megabytes),
        }
        for name, print_one in tables.items():
            if re.search(arguments.only, name):
                print_one(arguments.serving)


def every_feature(arguments: argparse.Namespace) -> None:
    with arguments.corpus.open(encoding="utf-8") as file:
        lines = list(islice(file, 10_000))
    frame = pd.read_csv(arguments.table, sep="\t", dtype=str, quoting=csv.QUOTE_NONE)
    frame = frame.sample(frac=1, random_state=0)
    inputs = {
        "tiny": chain(cases.start_up(), all_cases(lines[:100], lines[:100], frame[:200])),
        "large": chain(cases.large_table(frame), all_cases(lines, arguments.corpus, frame)),
    }
    torch_seconds = best_time(cases.program("import os, torch; os._exit(0)"))
    results = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, named in inputs.items():
            for name, ours, theirs in named:
                if re.search(arguments.only, name):
                    seconds = best_time(ours) - torch_seconds * name.startswith("w2v train model")
                    results.setdefault(name, {})[size] = (seconds, theirs and best_time(theirs))
                    print(name, size, *results[name][size], file=sys.stderr)
    print_table(results)
    print(f"\n`import torch` takes {shown(torch_seconds)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "table"):
        parser.add_argument(name, type=full_path, nargs="?")
    parser.add_argument("--only", default="", help="a pattern for the names to run")
    parser.add_argument("--serving", type=full_path, help="its tables are: theirs, ours, files")
    parser.add_argument("--lid", type=full_path, help="lid.176.ftz, to run on the languages too")
    parser.add_argument("--megabytes", type=int, default=1_000, help="of the large files")
    arguments = parser.parse_args()
    if not (arguments.serving or arguments.table):
        parser.error("give CORPUS and TABLE, or --serving FOLDER")
    (serving if arguments.serving else every_feature)(arguments)
