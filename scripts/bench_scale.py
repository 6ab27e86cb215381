"""How time and memory grow with the input, and whether a run survives being killed."""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import W2V, header, measure, row

import w2v_torch as w2v


def growth(cases: list[tuple[str, list[str]]], folder: Path) -> None:
    first = None
    for name, keys in cases:
        run = measure(*W2V, "train", *keys, f"out={folder / 'run'}")
        first = first or run
        memory = run.private_megabytes
        row(
            name,
            f"{run.seconds:.1f}",
            f"{run.seconds / first.seconds:.1f}",
            f"{memory:.0f}",
            f"{memory / first.private_megabytes:.2f}",
        )
        shutil.rmtree(folder / "run")


def corpus_growth(corpus: Path, folder: Path) -> None:
    """`min_count` grows with the copies, so that the model is the same size throughout."""
    text = corpus.read_bytes()
    for name, copy in [("lines.txt", text), ("line.txt", text.replace(b"\n", b" "))]:
        with (folder / name).open("wb") as file:
            file.writelines([copy] * 10)
    header("Corpus, one epoch", "Seconds", "Ratio", "MB without mapped files", "Ratio")
    cases = [
        ("once", corpus, 5),
        ("ten times", folder / "lines.txt", 50),
        ("ten times, on one line", folder / "line.txt", 50),
    ]
    growth(
        [
            (name, [f"data.path={path}", f"data.min_count={count}", "trainer.epochs=1"])
            for name, path, count in cases
        ],
        folder,
    )


def row_growth(corpus: Path, folder: Path) -> None:
    """Rows of 30 words from anywhere in the corpus, labelled by which tenth they came from."""
    words, rng, cases = corpus.read_text(encoding="utf-8").split(), np.random.default_rng(0), []
    for rows in (250_000, 1_000_000):
        with (folder / f"{rows}.tsv").open("w", encoding="utf-8") as file:
            print("label\ttext", file=file)
            for at in rng.integers(len(words) - 30, size=rows).tolist():
                print(f"{10 * at // len(words)}\t{' '.join(words[at : at + 30])}", file=file)
        cases.append(
            (f"{rows:,} rows", [f"data.path={folder / f'{rows}.tsv'}", "model=softmax_regression"])
        )
    header("Classifier", "Seconds", "Ratio", "MB without mapped files", "Ratio")
    growth(cases, folder)


def kills(count: int, folder: Path) -> None:
    """Kill a run that is nearly always saving, resume it, and compare it with an unbroken one."""
    keys = ["train", "trainer.threads=1", "trainer.device=cpu", "trainer.epochs=4", "model.dim=64"]
    measure(*W2V, *keys, f"out={folder / 'whole'}")
    whole = w2v.load(folder / "whole").vectors
    run = folder / "killed"
    rng = np.random.default_rng(0)
    killed = mid_save = unsaved = finished = 0
    while killed < count or run.exists():
        command = (
            ["resume", run]
            if run.exists()
            else [*keys, "trainer.checkpoint_seconds=0", f"out={run}"]
        )
        logs = set(run.glob("events*"))
        process = subprocess.Popen(
            [*W2V, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None and set(run.glob("events*")) == logs:  # until it is training
            time.sleep(0.005)
        try:
            assert process.wait(rng.uniform(0, 0.5) if killed < count else None) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            killed, mid_save = killed + 1, mid_save + any(run.glob(".*"))
            if (run / "model.safetensors").exists():
                w2v.load(run)
            else:
                unsaved += 1
        else:
            np.testing.assert_array_equal(w2v.load(run).vectors, whole)
            finished += 1
            shutil.rmtree(run)
    header(
        "Kills",
        "During a save",
        "Before the first save",
        "Runs finished, equal to the unbroken one",
    )
    row(killed, mid_save, unsaved, finished)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--jobs", nargs="+", default=["corpus", "rows", "kills"])
    arguments = parser.parse_args()
    jobs = {
        "corpus": corpus_growth,
        "rows": row_growth,
        "kills": lambda _, folder: kills(50, folder),
    }
    for name in arguments.jobs:
        with tempfile.TemporaryDirectory() as folder:
            jobs[name](arguments.corpus, Path(folder))


if __name__ == "__main__":
    main()
