"""fastText's own classifiers, run by it and by us, through Python and the command line.

FOLDER holds languages/ and 20news/, each with train.tsv.gz and test.tsv.gz. The models take 1 GB;
they are trained once, and kept in MODELS. Run nothing else meanwhile.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
from bench_classifiers import read
from bench_features import shown
from feature_cases import each
from harness import W2V, header, measure, row, timed

import w2v_torch as w2v

# How each set's model is trained, and how many rows its quantised copy keeps.
SETS = {
    "languages": ({"dim": 16, "minn": 2, "maxn": 4}, 50_000),
    "20news": ({"wordNgrams": 2}, 10_000),
}
FILE_BYTES = 10_000_000  # of the file that the command line predicts
PEER = """
import sys, fasttext
model, lines = fasttext.load_model(sys.argv[1]), open(sys.argv[2]).read().split("\\n")[:-1]
for [label], [chance] in zip(*model.predict(lines)):
    print(f"{label}\\t{chance:.4f}")
"""


def read_lines(path: Path) -> tuple[list[str], list[str]]:
    texts, labels = read(path)
    return [" ".join(text.split()) for text in texts], labels


def trained_models(folder: Path, models: Path) -> list[Path]:
    dense, quantised = models / f"{folder.name}.bin", models / f"{folder.name}.ftz"
    options, rows = SETS[folder.name]
    if not dense.exists():
        texts, labels = read_lines(folder / "train.tsv.gz")
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            for at in np.random.default_rng(0).permutation(len(texts)):
                print(f"__label__{labels[at]}", texts[at], file=file)
            file.flush()
            model = fasttext.train_supervised(
                file.name, lr=1, epoch=4, thread=1, verbose=0, **options
            )
        model.save_model(str(dense))
    if not quantised.exists():
        model = fasttext.load_model(str(dense))
        model.quantize(cutoff=rows, qnorm=True)
        model.save_model(str(quantised))
    return [dense, quantised]


def agreement(ours, theirs, texts) -> str:
    names, chances = theirs.predict(texts)
    same = np.mean(np.ravel(names) == [f"__label__{label}" for label in ours.predict(texts)])
    gap = np.abs(ours.predict_proba(texts).max(axis=1) - np.ravel(chances)).max()
    return f"{same:.2%} of labels the same, probabilities within {gap:.1e}"


def cases(path: Path, ours, theirs, texts: list[str], scratch: Path):
    """Each is a name, our call, fastText's call, and the number that divides their times."""
    yield "a batch", partial(ours.predict, texts), partial(theirs.predict, texts), 1
    some = texts[:: len(texts) // 1000 + 1]
    yield "one text", each(ours.predict, some), each(theirs.predict, some), len(some)
    yield (
        "open, and answer one text",
        lambda: w2v.load(path).predict(texts[0]),
        lambda: fasttext.load_model(str(path)).predict(texts[0]),
        1,
    )
    lines = "".join(f"{text}\n" for text in texts)
    many = lines * max(1, round(FILE_BYTES / len(lines.encode())))
    for name, content in [("one line", f"{texts[0]}\n"), ("about 10 MB", many)]:
        scratch.write_text(content, encoding="utf-8")
        our_process = partial(measure, *W2V, "predict", path, scratch)
        their_process = partial(measure, sys.executable, "-Xutf8", "-c", PEER, path, scratch)
        yield f"`w2v predict`, {name}", our_process, their_process, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--lid", type=Path, help="lid.176.ftz, to run on the languages too")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    notes = []
    header("Model", "Job", "Ours", "fastText", "Times faster")
    for name in SETS:
        texts, _ = read_lines(arguments.folder / name / "test.tsv.gz")
        paths = trained_models(arguments.folder / name, arguments.models)
        if name == "languages" and arguments.lid:
            paths.append(arguments.lid)
        for path in paths:
            models = w2v.load(path), fasttext.load_model(str(path))
            notes.append(f"{path.name}, {len(texts):,} texts: {agreement(*models, texts)}.")
            for job, *calls, count in cases(path, *models, texts, arguments.models / "lines.txt"):
                ours, theirs = (timed(call, arguments.repeats)[1] / count for call in calls)
                row(path.name, job, shown(ours), shown(theirs), f"{theirs / ours:.2f}")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
