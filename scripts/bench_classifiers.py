"""Classifiers beside tuned fastText and scikit-learn's SVM, from raw text in one warm process.

FOLDER holds a folder for each set, with train.tsv.gz and test.tsv.gz. Run nothing else meanwhile.
"""

import argparse
import re
import tempfile
from pathlib import Path

import fasttext
import numpy as np
from harness import header, row, timed
from peers import TOKEN, svm

import w2v_torch as w2v
from w2v_torch.config import DataSettings
from w2v_torch.reading.examples import read_examples

SETS = ["trec6", "sst2", "sms_spam", "banking77", "ag_news_small", "20news"]
OTHERS = {"cooking": {"label_separator": " "}, "mrpc": {"pair_column": "text_b"}}


def read(path: Path) -> tuple[list[str], list[str]]:
    examples = read_examples(path, None, DataSettings())
    return examples.texts.first, [labels[0] for labels in examples.labels]


def spaced(text: str) -> str:
    return " ".join(re.findall(TOKEN, text.lower()))


def tuned_fasttext(texts, labels, threads: int, **options):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for at in np.random.default_rng(0).permutation(len(texts)):
            print(f"__label__{labels[at]}", spaced(texts[at]), file=file)
        file.flush()
        return fasttext.train_supervised(
            file.name, lr=1.0, epoch=25, wordNgrams=2, thread=threads, verbose=0, **options
        )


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--encoder", help="also try this BERT-like model on sst2 and trec6")
    arguments = parser.parse_args()
    header(
        "Set", "Accuracy", "fastText", "SVM", "Calibration error", "Seconds",
        "Times faster than fastText", "Than the SVM", "Prediction, than the SVM",
    )  # fmt: skip
    accuracies = [compare(arguments.folder / name, arguments.threads) for name in SETS]
    row("mean", *(f"{mean:.1f}" for mean in np.mean(accuracies, axis=0)), *[""] * 5)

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


if __name__ == "__main__":
    main()
