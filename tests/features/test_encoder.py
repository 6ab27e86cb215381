import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import w2v_torch as w2v
from tests.support import TOPICS, topical


@pytest.fixture
def tiny_bert():
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "river", "bank", "##s", *sum(TOPICS, [])]
    Path("bert").mkdir()
    Path("bert/vocab.txt").write_text("\n".join(words))
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertModel(config).save_pretrained("bert")
    return "bert"


def test_a_words_vector_is_the_mean_of_its_pieces_in_its_sentence(tiny_bert):
    encoder = w2v.Encoder(tiny_bert)
    states = encoder.module(**encoder.tokenizer("river banks bank", return_tensors="pt"))[0][0]
    np.testing.assert_allclose(
        encoder.word_vector("river Banks bank", "banks"), states[2:4].mean(0), atol=1e-5
    )
    np.testing.assert_allclose(
        encoder.word_vector("river banks bank", "bank"), states[4], atol=1e-5
    )
    assert encoder.word_vector("river " * 40 + "bank", "bank").shape == (32,)
    with pytest.raises(w2v.W2VError, match="occurs 0 times"):
        encoder.word_vector("river banks", "bank")


def test_a_frozen_encoder_gives_a_classifier_its_features(tiny_bert):
    w2v.train(*topical(300), encoder=tiny_bert, word_ngrams=0, max_n=0, out="run")
    assert w2v.evaluate("run", *topical(50, seed=1))["accuracy"] > 0.8


def test_without_the_extra_one_line_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(w2v.W2VError, match=r"pip install.*\[contextual\]"):
        w2v.Encoder("any")
