"""The tables of `bench_features.py --serving`: predicting beside fastText, and shrinking."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import pyarrow
import pyarrow.parquet
from bench_classifiers import SETS, read
from feature_cases import each
from harness import W2V, header, measure, row, shown, timed
from peers import spaced, tuned_fasttext

import w2v_torch as w2v

# How each set's model is trained, and how many rows its quantised copy keeps.
THEIR_SETS = {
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
PEER_LOOP = """
import json, sys, fasttext
model, path = fasttext.load_model(sys.argv[1]), sys.argv[2]
if path.endswith(".jsonl"):
    rows = map(json.loads, open(path))
else:
    from pyarrow.parquet import ParquetFile
    rows = (row for batch in ParquetFile(path).iter_batches() for row in batch.to_pylist())
for row in rows:
    [label], [chance] = model.predict(row["text"])
    print(f"{row['id']}\\t{label}\\t{chance:.4f}")
"""
REPEATS = 5  # the fastest counts


def read_lines(path: Path) -> tuple[list[str], list[str]]:
    texts, labels = read(path)
    return [" ".join(text.split()) for text in texts], labels


def trained_models(folder: Path, models: Path) -> list[Path]:
    dense, quantised = models / f"{folder.name}.bin", models / f"{folder.name}.ftz"
    options, rows = THEIR_SETS[folder.name]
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


def their_models(folder: Path, models: Path, lid: Path | None) -> None:
    notes = []
    header("Model", "Job", "Ours", "fastText", "Times faster")
    for name in THEIR_SETS:
        texts, _ = read_lines(folder / name / "test.tsv.gz")
        paths = trained_models(folder / name, models)
        for path in paths + [lid] * (name == "languages" and lid is not None):
            both = w2v.load(path), fasttext.load_model(str(path))
            notes.append(f"{path.name}, {len(texts):,} texts: {agreement(*both, texts)}.")
            for job, *calls, count in cases(path, *both, texts, models / "lines.txt"):
                ours, theirs = (timed(call, 3)[1] / count for call in calls)
                row(path.name, job, shown(ours), shown(theirs), f"{theirs / ours:.2f}")
    print("", *notes, sep="\n")


def our_models(folder: Path) -> None:
    """Ours reads raw text. fastText was trained on spaced tokens, and is timed with and without."""
    shrunk = []
    header(
        "Set", "One text", "Times fastText's time", "without its spacing",
        "Texts a second", "Times faster", "without its spacing",
    )  # fmt: skip
    for name in [*SETS, "languages"]:
        training, test = (read(folder / name / f"{part}.tsv.gz") for part in ("train", "test"))
        options = THEIR_SETS[name][0] | {"wordNgrams": 1} if name == "languages" else {}
        ours, theirs = w2v.train(*training, device="cpu"), tuned_fasttext(*training, 2, **options)
        row(name, *_prediction_times(ours, theirs, test[0]))
        shrunk.append([name, *_cost_of_shrinking(ours, test)])
    header("Set", "MB", "Accuracy", "At 2 MB", "Calibration error", "At 2 MB", "Seconds")
    for cells in shrunk:
        row(*cells)


def _prediction_times(ours, theirs, texts: list[str]) -> list[str]:
    step, ready = len(texts) // 1000 + 1, list(map(spaced, texts))
    singly = [
        each(ours.predict, texts[::step]),
        each(lambda text: theirs.predict(spaced(text)), texts[::step]),
        each(theirs.predict, ready[::step]),
    ]
    together = [
        partial(ours.predict, texts),
        lambda: theirs.predict(list(map(spaced, texts))),
        partial(theirs.predict, ready),
    ]
    one, *their_one = (timed(call, REPEATS)[1] for call in singly)
    batch, *their_batch = (timed(call, REPEATS)[1] for call in together)
    return [
        shown(one / len(texts[::step])), *(f"{one / seconds:.2f}" for seconds in their_one),
        f"{len(texts) / batch:,.0f}", *(f"{seconds / batch:.2f}" for seconds in their_batch),
    ]  # fmt: skip


def _cost_of_shrinking(model, test) -> list[str]:
    small, seconds = timed(partial(model.shrink, megabytes=2))
    reports = [w2v.evaluate(one, *test) for one in (model, small)]
    return [
        f"{model.to_checkpoint().size() / 1e6:.1f}",
        *(f"{100 * report['accuracy']:.1f}" for report in reports),
        *(f"{report['calibration_error']:.3f}" for report in reports),
        f"{seconds:.1f}",
    ]


def large_files(folder: Path, megabytes: int) -> None:
    """AG News, repeated. The peer's loop reads, predicts and prints, and spaces no tokens."""
    texts, labels = read_lines(folder / "ag_news_small" / "train.tsv.gz")
    w2v.train(texts, labels, device="cpu").save("ours.safetensors")
    tuned_fasttext(texts, labels, 2).save_model("theirs.bin")
    header("File", "MB of text", "Seconds", "Peak MB", "The loop's seconds", "Times faster")
    for size in (megabytes // 10, megabytes):
        many = texts * max(1, round(size * 1e6 / sum(map(len, texts))))
        with open("rows.jsonl", "w", encoding="utf-8") as file:
            file.writelines(json.dumps({"id": at, "text": t}) + "\n" for at, t in enumerate(many))
        table = pyarrow.table({"id": range(len(many)), "text": many})
        pyarrow.parquet.write_table(table, "rows.parquet", use_dictionary=False)
        for name in ("rows.jsonl", "rows.parquet"):
            ours = measure(*W2V, "predict", "ours.safetensors", name, "--keep", "id")
            theirs = measure(sys.executable, "-Xutf8", "-c", PEER_LOOP, "theirs.bin", name)
            row(
                name, size, f"{ours.seconds:.1f}", f"{ours.megabytes:.0f}",
                f"{theirs.seconds:.1f}", f"{theirs.seconds / ours.seconds:.2f}",
            )  # fmt: skip
