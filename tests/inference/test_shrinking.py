import json
from pathlib import Path

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import topical, write_lines


def noisy(rows, seed):
    """A few words of a topic among many rare ones, which make a model large and say nothing."""
    rng, (texts, labels) = np.random.default_rng(seed), topical(rows, seed, length=3)
    rare = ("".join(word) for word in rng.choice(list("abcdefghijklm"), (rows * 3, 5)))
    return [" ".join([text, next(rare), next(rare), next(rare)]) for text in texts], labels


TRAIN, TEST = noisy(1_000, 0), noisy(300, 1)


@pytest.fixture(scope="module")
def large():
    return w2v.train(*TRAIN, threads=1)


@pytest.mark.parametrize("megabytes", [0.02, 0.1])
def test_the_file_has_the_size_and_the_answers(large, megabytes):
    before = large.predict_proba(TEST[0])
    small = large.shrink(megabytes=megabytes)
    small.save("small.safetensors")
    assert 0.9 * megabytes < Path("small.safetensors").stat().st_size / 1e6 <= megabytes
    loaded = w2v.load("small.safetensors")
    np.testing.assert_array_equal(loaded.predict_proba(TEST[0]), small.predict_proba(TEST[0]))
    report = w2v.evaluate(loaded, *TEST)
    assert report["accuracy"] > 0.98
    assert report["calibration_error"] < 0.03
    np.testing.assert_array_equal(large.predict_proba(TEST[0]), before)


def test_a_small_classifier_explains_lists_and_gives_its_module(large):
    small, text = large.shrink(0.05), TEST[0][0]
    topic_words = text.split()[:3]
    [(name, push)] = small.explain(text, k=1)
    assert push > 0
    assert any(name.strip("[<>]") in word for word in topic_words)
    assert all(small.top_features(k=1).values())
    scores = small.module.scores(small.features(TEST[0])).detach() / small.temperature
    np.testing.assert_allclose(scores.softmax(1), small.predict_proba(TEST[0]), atol=1e-5)
    assert small.shrink(0.02).to_checkpoint().size() <= 20_000


@pytest.mark.parametrize("kind", ["sparse_regression", "tags", "pairs", "dense"])
def test_every_linear_classifier_shrinks(kind):
    def shaped(texts, labels):
        if kind == "tags":
            return texts, [[label, "low"] if label < "t3" else [label] for label in labels]
        return (list(zip(texts, texts, strict=True)) if kind == "pairs" else texts), labels

    keywords = {"model": kind} if "_" in kind else {}
    if kind == "dense":
        keywords["embeddings"] = w2v.train(topical()[0], dim=8, epochs=5)
    model = w2v.train(*shaped(*TRAIN), epochs=5, **keywords)
    model.shrink(0.03).save("small.safetensors")
    assert Path("small.safetensors").stat().st_size <= 30_000 < model.to_checkpoint().size()
    small = w2v.load("small.safetensors")
    assert w2v.evaluate(small, *shaped(*TEST))["accuracy"] > 0.95
    assert small.module.scores(small.features(shaped(*TEST)[0][:2])).shape[0] == 2


def test_a_size_that_cannot_be_met_is_refused_with_one_that_can(large):
    with pytest.raises(w2v.W2VError, match="cannot be met") as refusal:
        large.shrink(0.001)
    least = float(str(refusal.value).split()[-2])
    assert large.shrink(least).to_checkpoint().size() <= least * 1e6
    for nonsense in (0, -1, float("nan")):
        with pytest.raises(w2v.W2VError, match="over 0"):
            large.shrink(nonsense)


@pytest.mark.parametrize("model", ["multinomial_nb", "bernoulli_nb"])
def test_naive_bayes_is_refused_rather_than_skewed(model):
    with pytest.raises(w2v.W2VError, match="max_features"):
        w2v.train(*TRAIN, model=model).shrink(0.03)


def test_a_classifier_that_fits_loses_nothing(large):
    same = large.shrink(100)
    np.testing.assert_array_equal(same.predict_proba(TEST[0]), large.predict_proba(TEST[0]))


def table(name, texts, labels):
    return write_lines(name, ["text,label", *map(",".join, zip(texts, labels, strict=True))])


def test_the_verb_measures_the_cost_on_given_or_held_out_rows(run):
    w2v.train(table("train.csv", *TRAIN), label_column="label", epochs=3, out="run")
    given = run("shrink", "run", "a", table("test.csv", *TEST), "--megabytes=0.03", "--json")
    report = json.loads(given)
    assert report["after"]["log_loss"] == w2v.evaluate("a", "test.csv")["log_loss"]
    assert report["before"]["log_loss"] == w2v.evaluate("run", "test.csv")["log_loss"]
    assert report["megabytes"] <= 0.03
    held_out = run("shrink", "run", "b", "--megabytes=0.03")
    assert "held out" in held_out
    assert "on 200 rows" in held_out


def test_a_run_that_cannot_be_measured_is_still_shrunk(run, caplog):
    w2v.train(table("train.csv", *TRAIN), label_column="label", epochs=2, out="run")
    write_lines("train.csv", ["other,columns", "now,here"])
    run("shrink", "run", "small", "--megabytes=0.03")
    assert "not measured" in caplog.text
    assert w2v.load("small").predict(TEST[0][0]) == TEST[1][0]


def test_the_verb_replaces_nothing_and_writes_nothing_when_it_refuses(run, large):
    large.save("large")
    test = table("test.csv", *TEST)
    assert "also an input" in run("shrink", "large", "large", "--megabytes=1", "--force", status=1)
    assert "also an input" in run("shrink", "large", test, test, "--megabytes=1", status=1)
    assert "RUN OUT [FILE]" in run("shrink", "large", test, "--megabytes=1", "--force", status=1)
    large.save("other")
    assert "exists" in run("shrink", "large", "other", "--megabytes=1", status=1)
    assert "cannot be met" in run("shrink", "large", "new", "--megabytes=0.001", status=1)
    assert not Path("new").exists()
