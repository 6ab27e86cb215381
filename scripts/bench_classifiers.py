"""Classifiers beside tuned fastText and scikit-learn's SVM, from raw text in a warm process.

FOLDER holds a folder for each set, with train.tsv.gz and test.tsv.gz. Run nothing else meanwhile.

In the hard cases each tool has a process of its own, whose peak memory includes its imports. For
tags, a peer is given the cut that suits the test rows best, and we are not.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from hard_cases import CASES, TOOLS, build, read, trial
from harness import header, row, timed
from peers import spaced, svm, tuned_fasttext

import w2v_torch as w2v

SETS = ["trec6", "sst2", "sms_spam", "banking77", "ag_news_small", "20news"]
OTHERS = {"cooking": {"label_separator": " "}, "mrpc": {"pair_column": "text_b"}}


def compare(folder: Path, threads: int) -> list[float]:
    (texts, labels), (tests, truth) = read(folder / "train.tsv.gz"), read(folder / "test.tsv.gz")
    w2v.train(texts[::20], labels[::20], device="cpu", epochs=2)  # compiles
    svm(texts[::20], labels[::20], characters=False)  # imports
    ours, our_time = timed(lambda: w2v.train(texts, labels, threads=threads, device="cpu"))
    characters = bool(ours.featurizer.ngrams.subwords.max_n)
    pipeline, svm_time = timed(lambda: svm(texts, labels, characters))
    tuned, fasttext_time = timed(lambda: tuned_fasttext(texts, labels, threads))
    our_answers, our_predict = timed(lambda: ours.predict(tests), 2)
    svm_answers, svm_predict = timed(lambda: pipeline.predict(tests))
    tuned_answers = [
        names[0].removeprefix("__label__") for names in tuned.predict(list(map(spaced, tests)))[0]
    ]
    accuracies = [
        100 * np.mean(np.array(answers) == truth)
        for answers in (our_answers, tuned_answers, svm_answers)
    ]
    row(
        folder.name, *(f"{accuracy:.1f}" for accuracy in accuracies),
        f"{w2v.evaluate(ours, tests, truth)['calibration_error']:.3f}", f"{our_time:.2f}",
        f"{fasttext_time / our_time:.1f}", f"{svm_time / our_time:.1f}",
        f"{svm_predict / our_predict:.1f}",
    )  # fmt: skip
    return accuracies


def six_sets(arguments: argparse.Namespace) -> None:
    header(
        "Set", "Accuracy", "fastText", "SVM", "Calibration error", "Seconds",
        "Times faster than fastText", "Than the SVM", "Prediction, than the SVM",
    )  # fmt: skip
    accuracies = [compare(arguments.folder / name, arguments.threads) for name in SETS]
    row("mean", *(f"{mean:.1f}" for mean in np.mean(accuracies, axis=0)), *[""] * 5)


def other_sets(arguments: argparse.Namespace) -> None:
    runs = list(OTHERS.items())
    for name in ("sst2", "trec6") if arguments.encoder else ():
        runs.append((name, {"encoder": arguments.encoder, "word_ngrams": 0, "max_n": 0}))
        runs.append((name, {"encoder": arguments.encoder}))
    header("Set", "Keys", "Accuracy", "Calibration error", "Seconds")
    for name, keys in runs:
        path, keys = arguments.folder / name, keys | {"model": "softmax_regression"}
        model, seconds = timed(
            lambda p=path, k=keys: w2v.train(p / "train.tsv.gz", threads=arguments.threads, **k)
        )
        report = w2v.evaluate(model, path / "test.tsv.gz")
        row(
            name,
            keys,
            f"{100 * report['accuracy']:.1f}",
            f"{report['calibration_error']:.3f}",
            f"{seconds:.1f}",
        )


def hard_case(name: str, arguments: argparse.Namespace) -> None:
    case, trials = build(name, arguments.folder, arguments.corpus), {}
    for tool in ["ours"] if arguments.no_peers else ["ours", *case.peers]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            trials[tool] = process.submit(trial, TOOLS[tool], case, arguments.threads).result()
    fastest = min((trials[peer].seconds for peer in case.peers if peer in trials), default=None)
    for tool, (seconds, quality, megabytes) in trials.items():
        ratio = f"{fastest / seconds:.2f}" if fastest else ""
        figures = ", ".join(f"{what} {value:.3f}" for what, value in quality.items())
        row(name, tool, f"{seconds:.2f}", ratio, figures, f"{megabytes:.0f}")


def main() -> None:
    tables = {"six": six_sets, "others": other_sets}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=[*tables, *CASES, "hard"], default=[*tables])
    parser.add_argument("--corpus", type=Path, help="a paragraph a line, for many_labels")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--encoder", help="also try this BERT-like model on sst2 and trec6")
    parser.add_argument("--no-peers", action="store_true", help="in the hard cases")
    arguments = parser.parse_args()
    hard = [name for name in CASES if name in arguments.cases or "hard" in arguments.cases]
    if "many_labels" in hard and not arguments.corpus:
        parser.error("many_labels needs --corpus")
    for name, table in tables.items():
        if name in arguments.cases:
            table(arguments)
    if hard:
        header("Case", "Tool", "Seconds", "Times the fastest peer's speed", "Quality", "Peak MB")
    for name in hard:
        hard_case(name, arguments)


if __name__ == "__main__":
    main()
