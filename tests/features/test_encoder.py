import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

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


def write_json(path, values):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(values))


def add_rules(pooling, *kinds, prompt=None, **transformer):
    """Make `bert` a model of sentence-transformers, with these modules after its pooling."""
    modules = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for kind in ("Pooling", *kinds):
        dotted = kind if "." in kind else f"sentence_transformers.models.{kind}"
        modules.append({"path": kind, "type": dotted})
    write_json("bert/modules.json", modules)
    write_json("bert/Pooling/config.json", pooling)
    write_json("bert/sentence_bert_config.json", transformer)
    prompts = {"prompts": {"query": prompt}, "default_prompt_name": prompt and "query"}
    write_json("bert/config_sentence_transformers.json", prompts)


def states_of(encoder, text):
    return encoder.module(**encoder.tokenizer(text, return_tensors="pt"))[0][0].numpy()


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode_cls_token": True}, lambda h: h[0]),
        ({"pooling_mode_lasttoken": True, "pooling_mode_max_tokens": True},
         lambda h: np.r_[h.max(0), h[-1]]),
        ({"pooling_mode": "weightedmean"}, lambda h: np.arange(1, 6) @ h / 15),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "mean"]},
         lambda h: np.r_[h.sum(0) / 5**0.5, h.mean(0)]),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda h: h[2:].mean(0)),
    ],
)  # fmt: skip
def test_the_models_pooling_and_prompt_are_used(tiny_bert, pooling, expected):
    add_rules(pooling, prompt="river ")
    encoder = w2v.Encoder(tiny_bert)
    states = states_of(encoder, "river banks")
    np.testing.assert_allclose(encoder.embed("banks"), expected(states), atol=1e-5)
    np.testing.assert_allclose(
        encoder.word_vector("banks", "banks"), states[2:4].mean(0), atol=1e-5
    )


def test_lower_casing_dense_and_normalisation_are_used(tiny_bert):
    add_rules({"pooling_mode": "mean"}, "Dense", "Normalize", do_lower_case=True)
    write_json("bert/tokenizer_config.json", {"do_lower_case": False})
    write_json(
        "bert/Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"}
    )
    weight, bias = torch.randn(3, 32) / 6, torch.randn(3)
    save_file({"linear.weight": weight, "linear.bias": bias}, "bert/Dense/model.safetensors")
    encoder = w2v.Encoder(tiny_bert)
    dense = np.tanh(weight.numpy() @ states_of(encoder, "river").mean(0) + bias.numpy())
    expected = [dense / np.linalg.norm(dense), np.zeros(3)]
    np.testing.assert_allclose(encoder.embed(["RIVER", " "]), expected, atol=1e-5)


def test_a_long_text_is_read_in_windows_of_the_models_length_each_with_the_prompt(tiny_bert):
    add_rules({"pooling_mode": ["max", "mean"]}, prompt="bank ", max_seq_length=5)
    encoder = w2v.Encoder(tiny_bert)
    states = np.vstack([states_of(encoder, text) for text in ("bank river river", "bank bank")])
    expected = np.r_[states.max(0), states.mean(0)]
    np.testing.assert_allclose(encoder.embed("river river bank"), expected, atol=1e-5)


def test_stored_rules_outrank_the_files_and_no_rules_is_the_plain_mean(tiny_bert):
    add_rules({"pooling_mode": "cls"}, max_seq_length=9)
    encoder = w2v.Encoder(tiny_bert)
    stored, states = json.loads(json.dumps(encoder.to_dict())), states_of(encoder, "river")
    add_rules({"pooling_mode": "max"}, "Normalize")
    np.testing.assert_allclose(w2v.Encoder.from_dict(stored).embed("river"), states[0], atol=1e-5)
    plain = w2v.Encoder.from_dict({"name": tiny_bert, "revision": None, "rules": {}})
    np.testing.assert_allclose(plain.embed("river"), states.mean(0), atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "kinds", "message"),
    [
        ("median", [], "pooling 'median'"),
        ("mean", ["LSTM"], "LSTM module"),
        ("mean", ["custom.Normalize"], "never run"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(tiny_bert, pooling, kinds, message):
    add_rules({"pooling_mode": pooling}, *kinds)
    with pytest.raises(w2v.W2VError, match=message):
        w2v.Encoder(tiny_bert)


def test_a_models_own_code_is_never_run(tiny_bert, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    Path("bert/own.py").write_text("open('touched', 'w').close()")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    write_json("bert/config.json", {"model_type": "own", "auto_map": classes})
    with pytest.raises(w2v.W2VError, match="trust_remote_code|custom code"):
        w2v.Encoder.from_dict({"name": tiny_bert, "revision": None, "rules": {}})
    assert not Path("touched").exists()


@pytest.fixture
def cached_commit(tiny_bert, tmp_path, monkeypatch):
    """`bert` as the hub's `some/bert`, in the cache of a machine that is offline."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    # transformers 4 has its own copy of that folder's name.
    theirs = "transformers.utils.hub.TRANSFORMERS_CACHE"
    monkeypatch.setattr(theirs, str(tmp_path / "hub"), raising=False)
    commit = Path("hub/models--some--bert/snapshots", "a" * 40)
    shutil.copytree(tiny_bert, commit)
    Path("hub/models--some--bert/refs").mkdir()
    Path("hub/models--some--bert/refs/main").write_text(commit.name)
    return commit


def test_the_hubs_commit_is_stored_and_used_after_the_model_moves_on(cached_commit):
    encoder = w2v.Encoder("some/bert")
    assert encoder.to_dict()["revision"] == cached_commit.name
    Path("hub/models--some--bert/refs/main").write_text("b" * 40)
    again = w2v.Encoder.from_dict(encoder.to_dict())
    np.testing.assert_array_equal(again.embed("river"), encoder.embed("river"))


def test_bin_weights_are_refused_before_transformers_sees_them(cached_commit, monkeypatch):
    (cached_commit / "model.safetensors").rename(cached_commit / "pytorch_model.bin")
    monkeypatch.setattr("transformers.AutoModel.from_pretrained", None)
    with pytest.raises(w2v.W2VError, match="^cannot load.*no safetensors weights[^\n]*$"):
        w2v.Encoder("some/bert")


def test_without_the_extra_one_line_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(w2v.W2VError, match=r"pip install.*\[contextual\]"):
        w2v.Encoder("any")


def test_padding_changes_no_vector_and_ids_give_what_their_text_does(tiny_bert):
    add_rules({"pooling_mode": ["mean", "lasttoken"]}, prompt="river ")
    encoder, texts = w2v.Encoder(tiny_bert), ["bank", "banks river bank", "river bank " * 20]
    alone = [encoder.embed(text) for text in texts]
    np.testing.assert_allclose(encoder.embed(texts), alone, atol=1e-5)
    ids = encoder.tokenizer(texts, add_special_tokens=False)["input_ids"]
    np.testing.assert_allclose(encoder.embed_ids(ids), alone, atol=1e-5)


def test_bfloat16_is_used_only_where_the_processor_has_it(tiny_bert, monkeypatch):
    encoder = w2v.Encoder(tiny_bert)
    exact = encoder.embed(["river banks", "bank"])
    for is_native, dtype in [(False, torch.float32), (True, torch.bfloat16)]:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda has=is_native: has)
        encoder.use_fastest_precision()
        assert encoder.module.dtype == dtype
    np.testing.assert_allclose(encoder.embed(["river banks", "bank"]), exact, atol=0.05)
