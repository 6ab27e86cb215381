"""Tags, wrong labels, many labels and few rows, at default settings."""

import logging

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import w2v_torch as w2v
from tests.support import TOPICS, topical
from w2v_torch.evaluation.calibration import fit_link, fit_noise
from w2v_torch.families.classifiers import layout
from w2v_torch.inference.chances import Link, likeliest, softmax

FILLER = [f"filler{n}" for n in range(30)]


def tagged(rows, seed=0):
    """Each row has from none to three topics."""
    rng = np.random.default_rng(seed)
    topics = [sorted(rng.choice(6, rng.integers(4), replace=False)) for _ in range(rows)]
    words = [[w for t in row for w in rng.choice(TOPICS[t], 4)] for row in topics]
    texts = [" ".join([*some, *rng.choice(FILLER, 4)]) for some in words]
    return texts, [[f"t{t}" for t in row] for row in topics]


def redrawn(labels, share):
    rng = np.random.default_rng(5)
    return [f"t{rng.integers(6)}" if rng.random() < share else label for label in labels]


def test_each_tag_has_its_own_chance_and_an_answer_may_be_empty():
    w2v.train(*tagged(1200), out="run")
    model, (texts, tags) = w2v.load("run"), tagged(300, seed=1)
    answers, sizes = model.predict(texts), list(map(len, tags))
    assert np.mean([sorted(a) == b for a, b in zip(answers, tags, strict=True)]) > 0.95
    assert np.abs(model.predict_proba(texts).sum(axis=1) - sizes).mean() < 0.15
    assert model.predict("filler1 filler2 filler3") == []


def test_rows_with_no_tag_are_scored():
    model, (texts, tags) = w2v.train(*tagged(300)), tagged(200, seed=1)
    tags[:60] = [[]] * 60  # so that what is named there is wrong
    report, binary = w2v.evaluate(model, texts, tags), MultiLabelBinarizer().fit(tags)
    named = binary.transform(model.predict(texts))
    assert report["rows"] == 200
    expected = f1_score(binary.transform(tags), named, average="micro")
    assert report["micro_f1"] == pytest.approx(expected)
    assert expected < 0.9


@pytest.mark.parametrize("labels", [3, 50, 900])
def test_of_equally_likely_labels_the_first_wins(labels):
    chances = np.random.default_rng(0).integers(4, size=(20, labels)) / 4
    expected = np.argsort(-chances, axis=1, kind="stable")
    for k in (1, 2, 10):
        np.testing.assert_array_equal(likeliest(chances, k), expected[:, :k])


def test_a_link_finds_the_true_chances():
    rng = np.random.default_rng(0)
    scores = rng.normal(-2, 1.5, (4000, 40))
    true = expit(2 * scores - 1)
    link = fit_link(scores, rng.random(scores.shape) < true, Link())
    assert np.abs(link(scores) - true).max() < 0.05


@pytest.mark.parametrize("share", [0, 0.3])
def test_the_share_of_random_labels_is_found(share):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 6, (5000, 5))
    true = (softmax(scores).cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    given = np.where(rng.random(5000) < share, rng.integers(5, size=5000), true)
    assert fit_noise(scores, given)[0] == pytest.approx(share, abs=0.045)


def test_wrong_labels_are_noticed_and_count_for_less(caplog):
    texts, labels = topical(1500, length=3)
    with caplog.at_level(logging.INFO, "w2v_torch"):
        w2v.train(texts, labels)
        assert "chose the penalty" in caplog.text and "at random" not in caplog.text
        noisy = redrawn(labels, 0.4)
        model = w2v.train(texts, noisy)
    assert "at random" in caplog.text
    assert model.settings["model"]["label_noise"] == pytest.approx(0.4, abs=0.12)
    credulous = w2v.train(texts, noisy, label_noise=0, weight_decay=1e-5)
    found = [w2v.evaluate(one, texts, labels)["accuracy"] for one in (model, credulous)]
    assert found[0] > 0.98 > found[1]


def test_with_few_rows_every_row_is_scored_in_a_fold():
    assert w2v.train(*topical(120)).validation["rows"] == 120
    assert w2v.train(*topical(1200)).validation["rows"] == pytest.approx(120, abs=3)


def test_many_labels_keep_every_feature(monkeypatch):
    texts = [f"word{n} other{n} {FILLER[(n + row) % 30]}" for n in range(60) for row in range(3)]
    labels = [n for n in range(60) for _ in range(3)]
    dense = w2v.train(texts, labels)
    monkeypatch.setattr(layout, "DENSE_WEIGHTS", 1000)
    w2v.train(texts, labels, out="run")
    model = w2v.load("run")
    assert model.settings["model"]["name"] == "sparse_regression"
    assert model.weight.shape == dense.weight.shape and model.weight.nnz < dense.weight.size / 2
    assert model.predict([f"word{n} other{n}" for n in range(60)]) == list(range(60))
    assert "7" in model.explain("word7 other7")[0][0]


@pytest.mark.parametrize("model", ["softmax_regression", "multinomial_nb"])
def test_heavier_rows_win_a_disagreement(model):
    texts, labels = topical(200)
    others = [f"t{(int(label[1]) + 1) % 6}" for label in labels]
    frame = pd.DataFrame({"text": texts * 2, "label": labels + others})
    for weights, expected in [([9, 1], labels), ([1, 9], others)]:
        frame["w"] = np.repeat(weights, 200)
        frame.to_csv("rows.csv", index=False)
        assert w2v.train("rows.csv", model=model, weight_column="w").predict(texts) == expected
        given = w2v.train(frame.text, frame.label, model=model, weights=frame.w)
        assert given.predict(texts) == expected


@pytest.mark.parametrize("weights", [[1] * 19, [-1] * 20, ["heavy"] * 20, [0] * 20, [np.nan] * 20])
def test_bad_weights_are_refused(weights):
    with pytest.raises(w2v.W2VError, match="weight"):
        w2v.train(*topical(20), weights=weights)


def test_validation_rows_from_memory_are_as_those_from_a_file():
    texts, labels = topical(70, seed=1)
    frame = pd.DataFrame({"text": texts, "label": redrawn(labels, 0.1)})
    frame.to_csv("held.csv", index=False)
    givens = ["held.csv", frame, (texts, frame.label)]
    first, *others = (w2v.train(*topical(200), validation=one, threads=1) for one in givens)
    assert first.validation["rows"] == 70
    assert [one.validation for one in others] == [first.validation] * 2
