import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import w2v_torch as w2v
from tests.support import (
    ENVIRONMENT,
    TOPICS,
    TORCHRUN,
    purity,
    python,
    stop_at,
    topical,
    write_lines,
)
from w2v_torch.training.events import as_literal
from w2v_torch.training.loop import Loop

ALONE = {"threads": 1, "device": "cpu"}


def events(folder):
    return EventAccumulator(str(folder)).Reload()


def rates(folder):
    return [(event.step, event.value) for event in events(folder).Scalars("schedule/lr")]


def assert_same_weights(a, b):
    assert a.weights.keys() == b.weights.keys()
    for name in a.weights:
        np.testing.assert_array_equal(a.weights[name], b.weights[name])


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, *arguments], env=ENVIRONMENT, stderr=subprocess.PIPE, text=True
    )


def wait_for(path, process):
    while not Path(path).exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def test_a_seed_fixes_every_bit_and_monitoring_changes_none():
    texts, options = topical(200)[0], {"dim": 7, "epochs": 3, **ALONE}
    first = w2v.train(texts, **options)
    assert_same_weights(first, w2v.train(texts, out="run", **options))
    assert (first.vectors != w2v.train(texts, seed=1, **options).vectors).all()


@pytest.mark.parametrize(
    "options",
    [
        {"model": "skipgram", "dim": 2},
        {"model": "fasttext", "dim": 7, "backend": "autograd"},
        {"model": "cbow", "dim": 7, "optimizer": "adamw", "weight_decay": 0.1},
        {"model": "softmax_regression"},
        {"model": "softmax_regression", "optimizer": "adagrad"},
        {"model": "softmax_regression", "optimizer": "lbfgs"},
    ],
    ids=str,
)
def test_a_resumed_run_equals_the_unbroken_one(options):
    texts, labels = topical(600 if len(options) == 1 else 60)
    path = write_lines("data.csv", ["text,label", *map(",".join, zip(texts, labels, strict=True))])
    whole = w2v.train(path, out="whole", epochs=4, **options, **ALONE)
    with stop_at(0.6):
        w2v.train(path, out="broken", epochs=4, **options, **ALONE)
    assert not np.array_equal(
        *(next(iter(w2v.load(run).weights.values())) for run in ("whole", "broken"))
    )
    time.sleep(1.01 - time.time() % 1)  # TensorBoard orders its files by the second
    resumed = w2v.resume("broken")
    assert_same_weights(resumed, whole)
    assert getattr(resumed, "temperature", 1) == getattr(whole, "temperature", 1)
    assert rates("broken") == rates("whole")


def test_resume_refuses_changed_data_and_starts_over_with_no_checkpoint():
    texts = topical(100)[0]
    with stop_at(0.3):
        w2v.train(write_lines("corpus.txt", texts), out="run", dim=7, epochs=2, **ALONE)
    write_lines("corpus.txt", texts[::-1])
    with pytest.raises(w2v.W2VError, match="data has changed"):
        w2v.resume("run")
    Path("run/model.safetensors").unlink()
    assert_same_weights(w2v.resume("run"), w2v.train("corpus.txt", dim=7, epochs=2, **ALONE))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_leaves_a_checkpoint_that_loads(name):
    number = getattr(signal, name)
    keys = ["data=toy", "trainer.epochs=1000000", "trainer.checkpoint_seconds=0", "out=run"]
    process = start("-m", "w2v_torch", "train", *keys)
    wait_for("run/model.safetensors", process)
    process.send_signal(number)
    message = process.communicate(timeout=30)[1]
    assert "cats" in w2v.load("run")
    if number == signal.SIGTERM:
        assert process.returncode == 143
        assert "w2v resume run" in message


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backend": "autograd"},
        {"optimizer": "adam"},
        {"model": "softmax_regression"},
        {"model": "softmax_regression", "optimizer": "adagrad"},
    ],
    ids=str,
)
def test_an_absurd_rate_stops_the_run(options):
    texts, labels = topical(100)
    with pytest.raises(w2v.W2VError, match=r"diverged at step \d+ with rate"):
        w2v.train(texts, labels if "model" in options else None, lr=1000, epochs=2, **options)


def test_the_last_good_checkpoint_outlives_a_divergence(monkeypatch):
    monkeypatch.setattr(Loop, "_lr", lambda self, at: 1000 if at > self.total / 2 else 0.05)
    with pytest.raises(w2v.W2VError, match="last checkpoint stays"):
        w2v.train(topical(100)[0], dim=7, epochs=1, checkpoint_seconds=0, out="run")
    assert np.abs(w2v.load("run").vectors).max() < 10


def test_a_backend_refuses_what_it_cannot_honour(tmp_path):
    with pytest.raises(w2v.W2VError, match="plain SGD"):
        w2v.train(topical(30)[0], backend="fused", optimizer="adam", out="run")
    assert not list(tmp_path.iterdir())


def test_threads_that_share_the_tables_learn():
    assert purity(w2v.train(topical(20_000)[0], dim=7, epochs=10, threads=4, device="cpu")) == 1


def test_the_dashboard_shows_a_falling_loss_and_keeps_words_as_text():
    from tensorboard.plugin_util import markdown_to_safe_html

    texts = [f"{text} <b>|*x*" for text in topical()[0]]
    w2v.train(texts, tokenizer="whitespace", dim=7, epochs=5, out="run")
    logged = events("run")
    for name in ("loss/train", "loss/held_out"):
        assert logged.Scalars(name)[-1].value < logged.Scalars(name)[0].value
    assert markdown_to_safe_html(as_literal("a\r<b>|*x*")).count("&lt;b&gt;|*x*") == 1
    assert {"neighbors/text_summary", "settings/text_summary"} <= set(logged.Tags()["tensors"])
    assert np.loadtxt("run/vectors.tsv").shape == (61, 7)


def test_test_data_never_guides_a_classifier():
    texts, labels = topical(600)
    test = write_lines("test.tsv", ["text\tlabel", "zebra\tt1"])
    plain = w2v.train(texts, labels, epochs=3, out="run", **ALONE)
    assert_same_weights(plain, w2v.train(texts, labels, epochs=3, test_path=test, **ALONE))
    assert events("run").Scalars("quality/validation_accuracy")[-1].value == 1


def test_validation_is_honest_about_labels_that_cannot_be_learned():
    texts = [f"unique{n} also{n}" for n in range(2000)]
    labels = np.random.default_rng(0).integers(2, size=2000)
    classifier = w2v.train(texts, labels, max_n=0, device="cpu")
    assert classifier.validation["accuracy"] < 0.62
    assert w2v.evaluate(classifier, texts, labels)["accuracy"] > 0.99  # those rows joined later


@pytest.mark.parametrize(
    "options", [{}, {"model": "cbow", "backend": "autograd"}, {"optimizer": "adamw"}], ids=str
)
def test_frozen_rows_keep_every_bit(options, caplog):
    caplog.set_level("INFO", "w2v_torch")
    start = w2v.Vectors([*TOPICS[0][:3], "absent"], np.random.default_rng(0).normal(size=(4, 7)))
    start.export("start.vec")
    vectors = w2v.train(
        topical(60)[0], init="start.vec", freeze=True, weight_decay=0.1, epochs=2, **options
    )
    np.testing.assert_array_equal(vectors.vectors[:4], start.vectors)
    assert "3 of its 4 words" in caplog.text


@pytest.mark.parametrize("model", ["skipgram", "fasttext"])
def test_continued_training_keeps_ids_and_adds_counts(model):
    first = w2v.train(["aa bb bb", "cc aa"], model=model, dim=7, out="first")
    still = w2v.train(["dd bb dd ee"], model=model, init="first", lr=0)
    assert still.words == [*first.words, "dd", "ee"]
    assert dict(zip(still.words, still.counts, strict=True)) == {
        "aa": 2,
        "bb": 3,
        "cc": 1,
        "dd": 2,
        "ee": 1,
    }
    np.testing.assert_array_equal(still.vectors[:3], first.vectors)
    assert (w2v.train(["dd bb dd ee"], model=model, init="first")["bb"] != first["bb"]).all()
    with pytest.raises(w2v.W2VError, match="model.dim=100"):
        w2v.train(["dd bb"], model=model, init="first", dim=100)


def test_two_ranks_train_a_classifier():
    texts, labels = topical(601)
    path = write_lines("data.csv", ["text,label", *map(",".join, zip(texts, labels, strict=True))])
    keys = [
        "model=softmax_regression",
        f"data.path={path}",
        "trainer.epochs=3",
        "trainer.device=cpu",
    ]
    done = python(*TORCHRUN, "-m", "w2v_torch", "train", *keys)
    assert done.stdout.count("saved:") == 1, done.stderr
    [run] = Path("outputs").iterdir()
    assert w2v.evaluate(run, *topical(50, seed=1))["accuracy"] == 1


def test_losing_a_rank_ends_the_job_and_the_run_resumes():
    path = write_lines("corpus.txt", topical(1001)[0])
    keys = [f"data.path={path}", "model.dim=7", "trainer.epochs=41", "trainer.device=cpu"]
    job = start(
        *TORCHRUN, "-m", "w2v_torch", "train", *keys, "trainer.checkpoint_seconds=0", "out=run"
    )
    wait_for("run/model.safetensors", job)
    [rank] = [
        child for child in psutil.Process(job.pid).children() if child.environ()["RANK"] == "1"
    ]
    rank.kill()
    job.communicate(timeout=60)
    assert job.returncode != 0
    done = python(*TORCHRUN, "-m", "w2v_torch", "resume", "run")
    assert "each of 2 processes" in done.stderr
    assert done.returncode == 0, done.stderr
    assert purity(w2v.load("run")) == 1


def test_vectors_in_memory_may_start_a_run_and_are_given_again_to_resume_it():
    start, texts = w2v.Vectors(TOPICS[0][:2], np.eye(2, 7)), topical(60)[0]
    w2v.train(texts, init=start, freeze=True, out="run", callback=lambda _: True)
    with pytest.raises(w2v.W2VError, match="give it again"):
        w2v.resume("run", texts)
    np.testing.assert_array_equal(w2v.resume("run", texts, init=start).vectors[:2], start.vectors)
    assert w2v.train(*topical(60), embeddings=start).features("x").shape[1] > 7


def test_rows_from_validation_path_never_train():
    path = write_lines("v.csv", ["text,label", *(f"zebra {n} {TOPICS[0][0]},t1" for n in range(9))])
    classifier = w2v.train(*topical(100), validation_path=path, max_n=0)
    assert classifier.validation["rows"] == 9 and classifier.validation["accuracy"] == 0
    assert classifier.known_features("zebra") == 0
