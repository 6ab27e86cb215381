import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import w2v_torch as w2v
from tests.support import TOPICS, topical
from w2v_torch.models import SoftmaxRegression

MODELS = ["softmax_regression", "multinomial_nb", "bernoulli_nb", "generative_maxent"]


def noisy(rows=150, seed=0):
    """Three classes that overlap, so that no probability is 0 or 1."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    tastes = np.random.default_rng(9).dirichlet(np.full(12, 6), 3)
    return [" ".join(rng.choice(list("abcdefghijkl"), 8, p=tastes[y])) for y in labels], labels


@pytest.mark.parametrize("options", [{}, {"weighting": "counts", "epochs": 100}], ids=str)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_lbfgs_finds_scikit_learns_weights(class_weight, options):
    texts, labels = noisy()
    options = options | {"class_weight": class_weight}
    ours = w2v.train(texts, labels, optimizer="lbfgs", weight_decay=0.01, **options)
    rows = ours.features(texts).astype(float)
    theirs = LogisticRegression(
        alpha=0.01 * len(texts), tol=1e-10, max_iter=5000, class_weight=class_weight
    ).fit(rows, labels)
    np.testing.assert_allclose(ours.weight, theirs.coef_.T, atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(texts), theirs.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize(("epochs", "warns"), [(1, True), (30, False)])
def test_lbfgs_says_when_it_stops_short(caplog, epochs, warns):
    w2v.train(*noisy(), optimizer="lbfgs", weighting="counts", weight_decay=0.01, epochs=epochs)
    assert ("has not converged" in caplog.text) == warns


@pytest.mark.parametrize(
    "options",
    [{}, {"backend": "autograd"}, {"optimizer": "adam"}, {"optimizer": "adagrad"}],
    ids=str,
)
def test_balanced_one_row_labels_do_not_harm_the_others(options):
    texts, labels = topical(1000, length=4)
    for at in range(20):  # enough that some fall in the validation split
        texts[at], labels[at] = f"{texts[at]} own{at}", f"rare{at}"
    options = options | {"class_weight": "balanced", "max_n": 0, "epochs": 2, "device": "cpu"}
    classifier = w2v.train(texts, labels, threads=1, **options)
    assert w2v.evaluate(classifier, *topical(300, seed=1, length=4))["accuracy"] > 0.95
    assert classifier.temperature < 1.5


@pytest.mark.parametrize("model", ["softmax_regression", "generative_maxent"])
def test_an_extreme_weight_trains_by_sgd(model):
    options = {"optimizer": "sgd", "class_weight": {"t0": 1000}, "max_n": 0, "epochs": 5}
    classifier = w2v.train(*topical(300), model=model, threads=1, **options)
    assert w2v.evaluate(classifier, *topical(300, seed=1))["accuracy"] > 0.95
    assert abs(classifier.weight).max() < 30


def test_shortened_steps_keep_the_optimum_of_the_weighted_loss():
    texts, labels = noisy()
    options = {"weight_decay": 0.01, "class_weight": {"2": 10}, "device": "cpu"}
    exact = w2v.train(texts, labels, optimizer="lbfgs", **options)
    stepped = w2v.train(texts, labels, lr=0.03, epochs=3000, **options)
    assert np.linalg.norm(stepped.weight - exact.weight) < 0.05 * np.linalg.norm(exact.weight)


def test_half_an_emoji_is_a_token_like_any_other():
    texts = ["good \ud83d", "bad \udc80", "so good\ud83d", "so bad"]
    w2v.train(texts, list("abab"), tokenizer="whitespace").save("halves.safetensors")
    assert w2v.load("halves.safetensors").predict(["\ud83d", "\udc80"]) == ["a", "b"]


def test_the_sparse_penalty_has_the_same_optimum_as_the_full_one():
    texts, labels = noisy()
    exact = w2v.train(texts, labels, optimizer="lbfgs", weight_decay=0.01)
    stepped = w2v.train(texts, labels, weight_decay=0.01, lr=0.3, epochs=400, device="cpu")
    assert np.linalg.norm(stepped.weight - exact.weight) < 0.05 * np.linalg.norm(exact.weight)


@pytest.mark.parametrize(
    ("model", "reference"), [("multinomial_nb", MultinomialNB), ("bernoulli_nb", BernoulliNB)]
)
def test_naive_bayes_gives_scikit_learns_probabilities(model, reference):
    (texts, labels), (tests, _) = noisy(), noisy(seed=1)
    ours = w2v.train(texts, labels, model=model, smoothing=0.3)
    theirs = reference(alpha=0.3).fit(ours.features(texts), labels)
    np.testing.assert_allclose(
        ours.predict_proba(tests), theirs.predict_proba(ours.features(tests)), atol=1e-7
    )


@pytest.mark.parametrize(
    ("model", "smoothing", "expected"),
    [
        ("multinomial_nb", 1, 0.75),
        ("bernoulli_nb", 1, 0.8),
        ("multinomial_nb", 0, 1),
        ("bernoulli_nb", 0, 1),
    ],
)
def test_naive_bayes_on_counts_worked_out_on_paper(model, smoothing, expected):
    classifier = w2v.train(["x x y", "y z z"], ["A", "B"], model=model, smoothing=smoothing)
    np.testing.assert_allclose(classifier.predict_proba("x"), [expected, 1 - expected], atol=1e-9)
    assert np.isfinite(classifier.predict_proba("x z")).all()


def test_with_no_penalty_the_generative_model_is_naive_bayes():
    texts, labels = noisy()
    counted = w2v.train(texts, labels, model="multinomial_nb", smoothing=0)
    learned = w2v.train(texts, labels, model="generative_maxent", weight_decay=0)
    np.testing.assert_allclose(
        learned.predict_proba(texts), counted.predict_proba(texts), atol=1e-4
    )


@pytest.mark.parametrize("model", ["softmax_regression", "multinomial_nb", "generative_maxent"])
@pytest.mark.parametrize(
    ("class_weight", "expected"), [(None, 0.1), ("balanced", 0.5), ({"B": 3}, 0.25)]
)
def test_the_same_text_in_every_row_gives_the_weighted_prior(model, class_weight, expected):
    classifier = w2v.train(
        ["the same text"] * 100, ["A"] * 90 + ["B"] * 10, model=model, class_weight=class_weight
    )
    assert classifier.predict_proba("the same text")[1] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("model", MODELS)
def test_a_text_with_no_known_feature_gets_the_prior_and_says_so(model):
    classifier = w2v.train(["aa bb", "aa", "bb cc", "cc"], list("AAAB"), model=model)
    np.testing.assert_allclose(classifier.predict_proba(["жж", ""]), [[0.75, 0.25]] * 2)
    assert [count > 0 for count in classifier.known_features(["жж", "aa"])] == [False, True]


def test_the_temperature_undoes_overconfidence():
    def with_rare_words(seed):  # which let the model learn its training rows by heart
        texts, labels = noisy(3000, seed)
        return [f"{text} id{seed}x{at}" for at, text in enumerate(texts)], labels

    classifier, test = w2v.train(*with_rare_words(0), max_n=0), with_rare_words(1)
    calibrated = w2v.evaluate(classifier, *test)["calibration_error"]
    classifier.temperature = 1.0
    assert calibrated < w2v.evaluate(classifier, *test)["calibration_error"] / 3


def test_labels_keep_their_type_and_one_label_is_refused():
    classifier = w2v.train(["aa", "bb", "cc"], np.array([10, 2, 1]))
    classifier.save("model.safetensors")
    assert w2v.load("model.safetensors").predict(["aa", "cc"]) == [10, 1]
    assert classifier.labels == [1, 2, 10]
    with pytest.raises(w2v.W2VError, match="two or more"):
        w2v.train(["a", "b"], ["x", "x"])


def test_several_labels_a_row():
    (a, first), (b, second) = topical(600, 0), topical(600, 1)
    texts = list(map(" ".join, zip(a, b, strict=True)))
    labels = list(map("|".join, zip(first, second, strict=True)))
    classifier = w2v.train(texts, labels, label_separator="|")
    assert sorted(classifier.predict(" ".join(TOPICS[0] + TOPICS[4]))) == ["t0", "t4"]
    assert w2v.evaluate(classifier, texts, labels)["recall_at"]["2"] > 0.99


def test_pairs_are_told_apart_by_overlap_even_in_unseen_words():
    rng = np.random.default_rng(0)

    def rows(prefix):
        texts = [" ".join(f"{prefix}{n}" for n in rng.integers(500, size=12)) for _ in range(201)]
        pairs = [
            (text, text[:40] if at % 2 else texts[at + 1]) for at, text in enumerate(texts[:-1])
        ]
        return pairs, ["own", "copied"] * 100

    w2v.train(*rows("a"), out="run")
    pairs, labels = rows("b")
    assert w2v.evaluate("run", pairs, labels)["accuracy"] > 0.95
    assert "share of" in " ".join(name for name, _ in w2v.load("run").explain(pairs[1]))


def test_embeddings_carry_a_label_to_words_that_no_labelled_row_has(tmp_path):
    w2v.train(topical()[0], dim=12, epochs=10).save("vectors.safetensors")
    texts = [word for topic in TOPICS for word in topic[:5]]
    labels = [at for at in range(6) for _ in range(5)]
    w2v.train(texts, labels, embeddings="vectors.safetensors", max_n=0, out="run")
    (tmp_path / "vectors.safetensors").unlink()
    assert w2v.load("run").predict([topic[9] for topic in TOPICS]) == list(range(6))


def test_explanations_name_the_deciding_words():
    classifier = w2v.train(*topical(300), max_n=0)
    assert classifier.explain(f"{TOPICS[0][0]} {TOPICS[1][0]}", "t1")[0][0] == TOPICS[1][0]
    assert {name for name, _ in classifier.top_features(k=5)["t2"]} <= set(TOPICS[2])


def test_a_module_takes_scipy_rows_under_autocast():
    rows = sparse.random_array((5, 9), density=0.5, rng=0, dtype=np.float32)
    module = SoftmaxRegression(9, 3)
    module.weight.data.normal_()
    with torch.autocast("cpu"), torch.sparse.check_sparse_tensor_invariants(True):
        scores = module.scores(rows)
    scores.sum().backward()
    np.testing.assert_allclose(scores.detach(), rows @ module.weight.detach().numpy(), atol=1e-5)
    np.testing.assert_allclose(module.weight.grad[:, 0], rows.sum(axis=0), atol=1e-5)
