import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import w2v_torch as w2v
from tests.support import TOPICS, python, topical
from w2v_torch.inference.similarity import unit
from w2v_torch.inference.token_ids import TokenIds

tokenizers = pytest.importorskip("tokenizers")

TEXTS = ["Rivers. ???", "", "bank\nbanks\triver", "猫猫", "river " * 2_000 + "bank"]
PARTS = ["river", "Bank", "s", ".", "é", "\u0301", "猫", "[SEP]", *" \t\n\r\x0b\x00\x85\xa0\u3000"]


def by_definition(folder, texts):
    """As model2vec documents it: the mean of the rows, with no special or unknown token."""
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    rows = load_file(f"{folder}/model.safetensors")["embeddings"].astype(float)
    lists = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    known = [[one for one in ids if one != tokenizer.token_to_id("[UNK]")] for ids in lists]
    return np.array([rows[ids].sum(axis=0) / max(len(ids), 1) for ids in known])


@pytest.fixture(scope="module", params=["bert", "metaspace", "spaces dropped", "bytes"])
def token_ids(request, table):
    if request.param == "bert":
        return TokenIds(table.token_ids.definition)
    split = tokenizers.pre_tokenizers
    library = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="?"))
    library.normalizer = tokenizers.normalizers.NFKC()
    library.pre_tokenizer = {
        "metaspace": split.Metaspace(),
        "spaces dropped": split.Sequence([split.WhitespaceSplit(), split.Metaspace()]),
        "bytes": split.ByteLevel(add_prefix_space=False),
    }[request.param]
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=["?"], show_progress=False)
    library.train_from_iterator(["river Banks. river  é"] * 3, trainer)
    library.enable_truncation(3)
    found = TokenIds(library.to_str())
    assert found.is_word_by_word == (request.param == "spaces dropped")
    return found


@settings(deadline=None, max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PARTS)).map("".join), max_size=3))
def test_the_tokens_are_the_librarys_own(token_ids, texts):
    library = tokenizers.Tokenizer.from_str(token_ids.definition)
    library.no_truncation()
    offsets, ids = token_ids(texts)
    assert len(offsets) == len(texts) + 1
    for at, text in enumerate(texts):
        wanted = library.encode(text, add_special_tokens=False).ids
        found = ids[offsets[at] : offsets[at + 1]].tolist()
        assert found == [one for one in wanted if one != token_ids.unknown]


def test_a_full_memory_of_words_and_many_threads_change_no_vector(table, monkeypatch):
    texts = topical(200, seed=2)[0]
    wanted = table.embed(texts)
    monkeypatch.setattr("w2v_torch.inference.token_ids._REMEMBERED_WORDS", 4)
    monkeypatch.setattr("w2v_torch.inference.token_vectors._CHARACTERS", 150)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(table)).embed(texts), wanted)


def test_an_export_gives_the_same_vectors_and_cuts_no_text(table, run):
    table.save("table.safetensors")
    run("export", "table.safetensors", "out", "--format", "model2vec")
    found = table.embed(TEXTS)
    np.testing.assert_allclose(found, unit(by_definition("out", TEXTS)), atol=1e-4)
    np.testing.assert_array_equal(w2v.load("out").embed(TEXTS), found)
    assert not np.allclose(found[-1], table.embed("river"), atol=1e-5, rtol=0)
    assert json.loads(Path("out/config.json").read_text())["max_length"] is None
    assert "--force" in run("export", "table.safetensors", "out", "--format", "model2vec", status=1)


def test_an_export_never_replaces_a_run_and_needs_tokens(table):
    Path("run").mkdir()
    table.save("run")
    with pytest.raises(w2v.W2VError, match="holds a run"):
        table.export("run", "model2vec")
    with pytest.raises(w2v.W2VError, match="model=distilled"):
        w2v.Vectors(["a"], np.ones((1, 2))).export("out", "model2vec")


def test_model2vecs_shared_rows_weights_and_plain_means_are_honoured(table):
    table.export("theirs", "model2vec")
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(9, 4)).astype(np.float16)
    mapping, weights = rng.integers(9, size=len(table)), rng.random(len(table))
    save_file({"embeddings": rows[mapping] * weights[:, None]}, "theirs/model.safetensors")
    wanted = by_definition("theirs", TEXTS)
    arrays = {"embeddings": rows, "mapping": mapping, "weights": weights}
    save_file(arrays, "theirs/model.safetensors")
    Path("theirs/config.json").write_text('{"normalize": false}')
    np.testing.assert_allclose(w2v.load("theirs").embed(TEXTS), wanted, atol=1e-4)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_damaged_folder_is_one_line(table, run, name):
    table.export("theirs", "model2vec")
    Path("theirs", name).write_bytes(Path("theirs", name).read_bytes()[:40])
    assert run("neighbors", "theirs", "river", status=1).count("\n") == 1


def test_it_answers_as_any_vectors_do(table):
    assert table.most_similar(TOPICS[0][0].upper(), k=1)[0][0] in TOPICS[0]
    np.testing.assert_allclose(table["rivers"], (table["river"] + table["##s"]) / 2)
    np.testing.assert_array_equal(table.embed([["river", "bank"]]), table.embed(["river bank"]))
    assert table.embed([]).shape == (0, 32)
    back = w2v.Vectors.from_module(table.module, table.words)
    np.testing.assert_array_equal(back.embed(TEXTS), table.embed(TEXTS))
    with pytest.raises(KeyError):
        table["???"]


def test_embedding_imports_neither_torch_nor_transformers(table):
    table.save("table.safetensors")
    Path("texts.txt").write_text("river\n")
    program = """
import sys
from w2v_torch.cli.main import main
assert main(["embed", "table.safetensors", "texts.txt", "-o", "out.npy"]) == 0
assert not {"torch", "transformers"} & set(sys.modules)
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr
