"""Files pass both ways between us, gensim and fastText."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import damaged, topical, write_lines

gensim, fasttext = pytest.importorskip("gensim"), pytest.importorskip("fasttext")

TEXTS = [*topical(100)[0], *["résumé 日本語 мир"] * 9]
PROBES = ["résumé", "日本語", "мир", "résumés", "мира", TEXTS[0].split()[0] + "ish"]
QUIET = {"thread": 1, "verbose": 0, "dim": 9, "bucket": 5000, "minCount": 1}


class Averaged:
    """fastText's mean of a word's rows. Some of its builds scale `get_word_vector` to length 1."""

    def __init__(self, model):
        self.model = model

    def __getitem__(self, word):
        mean = self.model.get_input_matrix()[self.model.get_subwords(word)[1]].mean(axis=0)
        theirs = self.model.get_word_vector(word)
        np.testing.assert_allclose(
            mean / np.linalg.norm(mean), theirs / np.linalg.norm(theirs), atol=1e-5
        )
        return mean


@pytest.fixture(scope="module")
def ours():
    return w2v.train(TEXTS, tokenizer="whitespace", dim=7, epochs=2)


@pytest.mark.parametrize(
    ("format", "options"),
    [("word2vec", {}), ("word2vec-binary", {"binary": True}), ("glove", {"no_header": True})],
)
def test_plain_vectors_pass_both_ways_to_the_bit(ours, format, options):
    ours.export("ours", format)
    theirs = gensim.models.KeyedVectors.load_word2vec_format("ours", **options)
    theirs.save_word2vec_format(
        "theirs", binary="binary" in options, write_header="no_header" not in options
    )
    Path("theirs.gz").write_bytes(gzip.compress(Path("theirs").read_bytes()))
    np.testing.assert_array_equal(theirs.vectors, ours.vectors)
    for name in ("ours", "theirs", "theirs.gz"):
        loaded = w2v.load(name)
        assert loaded.words == theirs.index_to_key == ours.words
        np.testing.assert_array_equal(loaded.vectors, ours.vectors)


@pytest.mark.parametrize("side", ["input", "sum"])
def test_both_peers_read_our_subwords(side):
    vectors = w2v.train(
        TEXTS, model="fasttext", tokenizer="whitespace", dim=7, epochs=2, buckets=5000, vectors=side
    )
    vectors.export("ours.bin")
    native = Averaged(fasttext.load_model("ours.bin"))
    in_gensim = gensim.models.fasttext.load_facebook_vectors("ours.bin")
    for theirs in (native, in_gensim, w2v.load("ours.bin")):
        np.testing.assert_allclose([theirs[word] for word in PROBES], vectors[PROBES], atol=1e-5)


def test_fasttext_reads_our_vectors_without_subwords(ours):
    ours.export("ours.bin", "fasttext")
    np.testing.assert_array_equal(Averaged(fasttext.load_model("ours.bin"))["мир"], ours["мир"])
    np.testing.assert_array_equal(w2v.load("ours.bin").vectors, ours.vectors)


@pytest.mark.parametrize("options", [{}, {"minn": 1, "maxn": 2, "loss": "hs"}])
def test_we_read_fasttexts_vectors(options):
    theirs = fasttext.train_unsupervised(write_lines("text", TEXTS), **QUIET, **options)
    theirs.save_model("theirs.bin")
    w2v.load("theirs.bin").save("copy.safetensors")
    words = theirs.words + PROBES
    np.testing.assert_allclose(
        w2v.load("copy.safetensors")[words], [Averaged(theirs)[word] for word in words], atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({}, 1e-4),
        ({"wordNgrams": 3, "minn": 2, "maxn": 4}, 1e-4),
        ({"loss": "hs"}, 1e-4),
        ({"loss": "ova"}, 0.01),
    ],
)
def test_a_supervised_model_predicts_as_fasttext_does(options, tolerance):
    lines = [f"__label__{label} {text} é" for text, label in zip(*topical(300), strict=True)]
    theirs = fasttext.train_supervised(write_lines("text", lines), lr=0.5, **QUIET, **options)
    theirs.save_model("theirs.bin")
    w2v.load("theirs.bin").save("copy.safetensors")
    classifier = w2v.load("copy.safetensors")
    tests = [*(text[:20] + " Unseen é" for text in topical(9, seed=1)[0]), ""]
    for row, names, chances in zip(
        classifier.predict_proba(tests), *theirs.predict(tests, k=3), strict=True
    ):
        columns = [classifier.labels.index(name.removeprefix("__label__")) for name in names]
        np.testing.assert_allclose(row[columns], chances, atol=tolerance)  # its sigmoid is a table


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1000000000 300", "a 1 2"], "line 2"),
        (["1000000000 2", "a 1 2"], "line 1: the header promises 1,000,000,000 rows"),
        (["3 2", "a 1 2", "b 1", "c 1 2"], "line 3"),
        (["a 1 2", "b 1 2 3"], "line 2"),
        (["a 1 2", "b 1 nan"], "not finite"),
        (["Dear reader, hello"], "line 1"),
    ],
)
def test_a_damaged_text_file_is_refused_naming_the_place(lines, message):
    with pytest.raises(w2v.W2VError, match=message):
        w2v.load(write_lines("bad.vec", lines))


def test_a_text_file_with_stray_spaces_and_words_with_spaces():
    vectors = w2v.load(
        write_lines("a.vec", ["4 2\r", "é 1 2 \r", "", "007\t3\t4", ". . . 5 6", "b  7  8"])
    )
    assert vectors.words == ["é", "007", ". . .", "b"]
    assert vectors.vectors.ravel().tolist() == [1, 2, 3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove", "fasttext"])
def test_damage_gives_vectors_or_our_error(format):
    w2v.train(TEXTS[:9], model="fasttext", dim=7, epochs=1, buckets=50).export("file.bin", format)
    assert damaged("file.bin", w2v.load) > 20


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove", "fasttext"])
def test_an_export_that_could_not_be_read_back_is_not_written(format, tmp_path):
    with pytest.raises(w2v.W2VError, match="'new york'"):
        w2v.Vectors(["new york", "b"], np.eye(2)).export("out", format)
    assert not list(tmp_path.iterdir())


def test_the_projector_gets_one_line_for_each_word():
    w2v.Vectors(["a\tb", "c\nd", " "], np.eye(3)).export("out", "projector")
    assert Path("out/words.tsv").read_text().splitlines() == ["'a\\tb'", "'c\\nd'", "' '"]
    np.testing.assert_array_equal(np.loadtxt("out/vectors.tsv"), np.eye(3))


def test_a_pickle_is_never_opened():
    class Touch:
        def __reduce__(self):
            return Path.touch, (Path("touched"),)

    Path("model.pt").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(w2v.W2VError, match="pickle"):
        w2v.load("model.pt")
    assert not Path("touched").exists()
