"""What must not pass from training rows to validation rows, or into a checkpoint."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import w2v_torch as w2v
from tests.support import topical, write_lines
from w2v_torch.features.splits import number_groups

SECRET = "zofia kowalczyk, card 4111111111111111"


@pytest.mark.parametrize("model", ["softmax_regression", "multinomial_nb"])
@pytest.mark.parametrize("copy", [str, str.upper, "{}!".format, " {}  ".format])
def test_repeated_texts_stay_on_one_side_of_the_split(model, copy):
    texts = [f"own{n} also{n}" for n in range(600)]
    labels = np.random.default_rng(0).integers(2, size=600).tolist()
    classifier = w2v.train(texts + list(map(copy, texts)) * 2, labels * 3, model=model, max_n=0)
    assert classifier.validation["accuracy"] < 0.65 and classifier.validation["rows"] == 180


def test_rows_of_one_group_stay_together():
    labels = np.random.default_rng(0).integers(2, size=300).repeat(4)
    rows = [(f"author{n // 4} note{n}", n // 4, label) for n, label in enumerate(labels)]
    frame = pd.DataFrame(rows, columns=["text", "author", "label"])
    keys = {"label_column": "label", "model": "multinomial_nb"}
    assert w2v.train(frame, **keys).validation["accuracy"] > 0.95
    assert w2v.train(frame, group_column="author", **keys).validation["accuracy"] < 0.7


def test_a_text_in_many_groups_neither_chains_them_nor_is_split():
    keys = np.array([1, 2, 0, 3, 4, 0, 5, 5, 6, 1])
    groups = number_groups(keys, ["a", "a", "a", "b", "b", "b", "c", "c", "", ""])
    members = sorted(np.flatnonzero(groups == group).tolist() for group in set(groups))
    assert members == [[0, 1, 9], [2, 5], [3, 4], [6, 7], [8]]


def test_one_text_that_is_half_the_rows_is_not_held_out():
    texts, labels = topical(500)
    for seed in range(12):
        model = w2v.train(texts + ["thanks"] * 500, labels * 2, model="multinomial_nb", seed=seed)
        assert model.validation["rows"] == 100


def test_validation_rows_that_also_train_are_left_out(caplog):
    texts, labels = topical(80)
    path = write_lines("v.csv", ["text,label", *map(",".join, zip(texts, labels, strict=True))])
    classifier = w2v.train(texts[:60], labels[:60], validation_path=path, epochs=2)
    assert classifier.validation["rows"] == 20 and "left out 60 rows" in caplog.text


@pytest.mark.parametrize(
    "keys",
    [{}, {"min_count": 5}, {"word_ngrams": 0}, {"phrases": True}, {"model": "bernoulli_nb"}],
    ids=str,
)
def test_a_checkpoint_holds_no_word_of_a_single_row(keys):
    texts, labels = topical(100)
    private = [f"{SECRET} " * 6] * 2
    w2v.train(texts + private, labels + ["t0"] * 2, out="run", **keys)
    stored = b"".join(file.read_bytes() for file in Path("run").iterdir())
    assert not any(word in stored for word in (b"zofia", b"kowalczyk", b"4111111111"))
    manifest = json.loads(load_file("run/model.safetensors")["manifest"].tobytes())
    words = manifest["parts"]["features"]["values"]["words"]
    assert words == sorted(words) and len(words) > 50


def test_the_features_do_not_depend_on_the_order_of_the_rows():
    texts, labels = topical(100)
    a, b = (
        w2v.train(texts[::step], labels[::step], epochs=1).featurizer.ngrams for step in (1, -1)
    )
    np.testing.assert_array_equal(a.keys, b.keys)
    np.testing.assert_array_equal(a.grams, b.grams)
    named = {a.name(at) for at in range(len(a.keys))} - {None}
    assert all(sum(name in f"<s> {text} </s>" for text in texts) > 1 for name in named)


def test_a_hashed_word_still_counts_and_is_explained_from_the_text():
    texts, labels = topical(100)
    w2v.train([*texts, SECRET], [*labels, "rare"], max_n=0, out="run")
    classifier = w2v.load("run")
    assert classifier.explain("kowalczyk", "rare")[0][0] == "kowalczyk"
    assert not {name for name, _ in classifier.top_features("rare")} & set(SECRET.split())


def test_a_vocabulary_does_not_retell_its_text():
    assert w2v.train([SECRET], dim=7, epochs=1).words == sorted(SECRET.replace(",", "").split())
