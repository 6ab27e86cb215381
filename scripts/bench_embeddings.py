"""Embeddings beside gensim and fastText, as whole processes from a raw file to a saved model.

The score is the mean over the files in --sets of Spearman's rho or of analogy accuracy among the
30,000 commonest words. Run nothing else meanwhile.
"""

import argparse
import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
from harness import PEERS, W2V, header, launcher, measure, row

import w2v_torch as w2v
from w2v_torch.evaluation.word_vectors import SETS, evaluate_vectors
from w2v_torch.reading.word_tests import read_word_test

AS_GENSIM = "optimizer.lr=0.025 model.subsample=1e-3 model.noise_exponent=0.75"
AS_GENSIM += " trainer.epochs=5 model.vectors=input"
AS_FASTTEXT = (
    "model=fasttext optimizer.lr=0.05 model.subsample=1e-4 model.negatives=5 trainer.epochs=5"
)
WIDE = "model.dim=300 model.negatives=15 trainer.epochs=1"
TRAINED = ("skipgram", "cbow", "fasttext", "positional", "skipgram_softmax")
COUNTED = ("ppmi_svd", "cooccurrence", "topics")

# Each job: its peer with that peer's options, then our runs. A leading number is of ranks.
JOBS = {
    "skipgram": (
        ("gensim_word2vec", {"sg": 1}),
        {
            "gensim's settings": AS_GENSIM,
            "our defaults": "",
        },
    ),
    "autograd": (
        ("gensim_word2vec", {"sg": 1, "epochs": 1}),
        {"autograd, 1 epoch": f"{AS_GENSIM} trainer.backend=autograd trainer.epochs=1"},
    ),
    "wide": (
        ("gensim_word2vec", {"sg": 1, "vector_size": 300, "negative": 15, "epochs": 1}),
        {"dim 300, 15 negatives, 1 epoch": f"{AS_GENSIM} {WIDE}"},
    ),
    "cbow": (
        ("gensim_word2vec", {"sg": 0}),
        {"gensim's settings": f"model=cbow {AS_GENSIM}", "our defaults": "model=cbow"}
        | {"positional, no subwords": "model=positional model.max_n=0"},
    ),
    "fasttext": (
        ("fasttext_subwords", {}),
        {"fastText's settings": AS_FASTTEXT, "our defaults": "model=fasttext"}
        | {"positional": "model=positional"},
    ),
    "lsa": (("gensim_lsi", {}), {"our defaults": "model=lsa"}),
    "counts": (None, {name: f"model={name}" for name in COUNTED}),
    "all": (None, {name: f"model={name}" for name in (*TRAINED, "lsa", *COUNTED)}),
    "ranks": (
        None,
        {"1 process": f"{AS_GENSIM} trainer.threads=1"}
        | {f"{n} processes": f"{n} {AS_GENSIM} trainer.threads=1" for n in (2, 4)},
    ),
}
BESIDE_THE_RELEASE = "settings|1 epoch"  # a pattern for the runs' names


def quality(path: Path, sets: Path) -> float:
    vectors = w2v.load(path)
    tests = [read_word_test(file) for file in sorted(sets.iterdir()) if file.suffix != ".md"]
    return float(
        np.mean([evaluate_vectors(vectors, test, limit=30_000).value or 0 for test in tests])
    )


def train(title: str, text: str, arguments: argparse.Namespace, folder: Path, code=None):
    """`code` is a checkout to run in place of this one. Return the measurements and the score."""
    keys, program, out = text.split(), W2V, folder / "run"
    if keys and keys[0].isdigit():
        program = launcher(int(keys.pop(0)))
    keys = ["train", f"trainer.threads={arguments.threads}", *keys, f"out={out}"]
    keys.append(f"trainer.device={arguments.device}")
    quick = ["trainer.epochs=1"] * ("autograd" in title or title == "skipgram_softmax")
    # First on a little text, so that compilation, which is cached, stays out of the time.
    measure(*W2V, *keys, f"data.path={folder / 'small.txt'}", *quick, folder=code)
    shutil.rmtree(out)
    measured = measure(*program, *keys, f"data.path={arguments.corpus.absolute()}", folder=code)
    score = quality(out, arguments.sets)
    shutil.rmtree(out)
    return measured, score


def run_job(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    peer, runs = JOBS[name]
    theirs = None
    if peer and not arguments.no_peers:
        options = json.dumps(peer[1] | {"threads": arguments.threads})
        theirs = measure(*PEERS, peer[0], arguments.corpus, folder / "peer.bin", options)
        score = quality(folder / "peer.bin", arguments.sets)
        figures = (f"{score:.3f}", f"{theirs.megabytes:.0f}")
        row(name, peer[0], f"{theirs.seconds:.1f}", "", "", "", *figures, "")
    for title, text in runs.items():
        if not re.search(arguments.runs, title):
            continue
        (ours, score), against = train(title, text, arguments, folder), ""
        if arguments.release and re.search(BESIDE_THE_RELEASE, title):
            earlier, earlier_score = train(title, text, arguments, folder, arguments.release)
            against = f"{earlier.seconds / ours.seconds:.2f} ({earlier_score:.3f})"
        is_trained = "trained in" in ours.output
        row(
            name, title, f"{ours.seconds:.1f}",
            f"{theirs.seconds / ours.seconds:.1f}" if theirs else "",
            f"{ours.training_seconds:.2f}" if is_trained else "",
            f"{ours.words_per_second / 1e6:.1f}" if is_trained else "",
            f"{score:.3f}", "" if "processes" in title else f"{ours.megabytes:.0f}", against,
        )  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="lower-case words between spaces")
    parser.add_argument("--sets", type=Path, default=SETS, help="a folder of evaluation files")
    parser.add_argument(
        "--jobs", nargs="+", choices=JOBS, default=[job for job in JOBS if job != "all"]
    )
    parser.add_argument("--runs", default="", help="a pattern for the runs' names")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--release", type=Path, help="a checkout of 0.1.0, to time beside this one")
    arguments = parser.parse_args()
    header(
        "Job", "Run", "Seconds", "Times faster", "Training s", "M words/s", "Score", "Peak MB",
        "Times the release (its score)",
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as folder, arguments.corpus.open(encoding="utf-8") as file:
        Path(folder, "small.txt").write_text(file.read(200_000), encoding="utf-8")
        for name in arguments.jobs:
            run_job(name, arguments, Path(folder))


if __name__ == "__main__":
    main()
