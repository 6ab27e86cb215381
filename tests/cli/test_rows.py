"""`w2v embed`, `w2v search`, and sentences in `w2v evaluate`, with plain word vectors."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics.pairwise import cosine_similarity

import w2v_torch as w2v
from tests.support import TOPICS, topical, write_lines

TEXTS = topical(40, length=5)[0]


@pytest.fixture
def vectors(monkeypatch):
    monkeypatch.setattr("w2v_torch.inference.rows._ROWS", 7)
    words = sum(TOPICS, [])
    made = w2v.Vectors(words, np.random.default_rng(0).normal(size=(len(words), 6)))
    made.save("v.safetensors")
    return made


def test_embed_writes_a_row_for_each_line_even_a_blank_one(vectors, run):
    texts = ["", *TEXTS, "unheard", ""]
    run("embed", "v.safetensors", write_lines("in.txt", texts), "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), vectors.embed(texts), atol=1e-6)
    Path("in.txt").write_text("")
    run("embed", "v.safetensors", "in.txt", "-o", "out.npy", "--force")
    assert np.load("out.npy").shape == (0, 6)


def test_embed_keeps_columns_as_written_in_parquet(vectors, run):
    ids = [f"{at:03}" for at in range(len(TEXTS))]
    pd.DataFrame({"id": ids, "body": TEXTS}).to_csv("in.csv", index=False)
    run("embed", "v.safetensors", "in.csv", "--text-column=body", "--keep=id", "-o", "o.parquet")
    found = pd.read_parquet("o.parquet")
    assert list(found["id"]) == ids
    np.testing.assert_allclose(np.stack(found["vector"]), vectors.embed(TEXTS), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "old.npy"], "--force"),
        (["-o", "out.csv"], ".npy or .parquet"),
        (["-o", "out.npy", "--keep", "id"], "needs a .parquet"),
        (["-o", "old.npy", "--force", "--text-column", "body"], "no column 'body'"),
        (["-o", "in.parquet", "--force"], "also an input"),
    ],
)
def test_a_refused_embed_changes_no_file(vectors, run, options, message):
    pd.DataFrame({"text": TEXTS}).to_parquet("in.parquet")
    Path("old.npy").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run("embed", "v.safetensors", "in.parquet", *options, status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("k", [1, 9, 100])
def test_search_finds_the_highest_cosines_across_blocks(vectors, run, k):
    queries, texts = [TOPICS[0][0], TOPICS[1][1]], [*TEXTS, "unheard"]
    cosines = cosine_similarity(vectors.embed(queries), vectors.embed(TEXTS))
    wanted = np.argsort(-cosines)[:, :k]
    found = np.array(vectors.search(iter(texts), queries, k=k))
    np.testing.assert_array_equal(found[..., 0], wanted)
    np.testing.assert_allclose(found[..., 1], np.take_along_axis(cosines, wanted, 1), atol=1e-6)
    file = write_lines("in.txt", texts)
    lines = run("search", "v.safetensors", file, *queries, "-k", str(k), "--json").splitlines()
    hits = [(hit["row"], hit["text"]) for hit in map(json.loads, lines)]
    assert hits == [(at + 1, texts[at]) for at in wanted.ravel()]


def test_search_prints_text_that_stays_text_and_refuses_an_unknown_query(vectors, run):
    word = TOPICS[0][0]
    pd.DataFrame({"id": ["=1+1"], "text": [f"{word}\n!"]}).to_csv("in.csv", index=False)
    output = run("search", "v.safetensors", "in.csv", word, "--keep", "id")
    assert output == f"{word}\t1\t1.000\t'=1+1\t{word}\\n!\n"
    assert "no word" in run("search", "v.safetensors", "in.csv", "unheard", status=1)


@pytest.fixture
def rated(vectors):
    ratings = np.random.default_rng(1).integers(11, size=20) / 2
    cosines = cosine_similarity(vectors.embed(TEXTS[:20]), vectors.embed(TEXTS[20:])).diagonal()
    wanted = {"spearman": pytest.approx(spearmanr(cosines, ratings)[0]), "covered": 20, "rows": 20}
    return pd.DataFrame({"text": TEXTS[:20], "text_b": TEXTS[20:], "score": ratings}), wanted


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (["text", "text_b", "score"], []),
        (["Sentence1", "Sentence2", "label"], []),
        (False, []),
        (["q", "a", "gold"], ["--text-column=q", "--pair-column=a", "--label-column=gold"]),
        (False, ["--header=false", "--text-column=2", "--pair-column=3", "--label-column=4"]),
    ],
)
def test_rated_sentences_are_scored_by_spearman(rated, run, header, options):
    frame, wanted = rated
    frame.to_csv("sts.csv", header=header)
    output = run("evaluate", "v.safetensors", "sts.csv", "--json", *options)
    assert json.loads(output) == {"sts.csv": wanted}


def test_rated_sentences_in_python_and_with_gaps(vectors, rated, caplog):
    frame, wanted = rated
    assert w2v.evaluate(vectors, frame.values.tolist()) == {"data": wanted}
    frame.loc[20] = [TEXTS[0], TEXTS[1], None]
    assert w2v.evaluate(vectors, frame) == {"data": wanted}
    assert "passed over 1 rows" in caplog.text
    with pytest.raises(w2v.W2VError, match="row 1: the rating 'high' is not a number"):
        w2v.evaluate(vectors, frame.assign(score="high"))
    with pytest.raises(w2v.W2VError, match="--label-column"):
        w2v.evaluate(vectors, frame.drop(columns="score"))
