"""Files pass both ways between us, gensim and fastText."""

import gzip
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import damaged, topical, write_lines
from w2v_torch.inference.chances import likeliest
from w2v_torch.inference.fasttext_classifier import FastTextClassifier
from w2v_torch.inference.loading import load_beside_text
from w2v_torch.storage.fasttext import HIERARCHICAL, SUPERVISED, Arguments, FastTextFile

fasttext = pytest.importorskip("fasttext")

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
    gensim = pytest.importorskip("gensim")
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
    gensim = pytest.importorskip("gensim")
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


def test_mapped_vectors_answer_and_train_on_without_changing_their_file(monkeypatch):
    options = QUIET | {"dim": 7}
    fasttext.train_unsupervised(write_lines("text", TEXTS), **options).save_model("theirs.bin")
    whole, expected = Path("theirs.bin").read_bytes(), w2v.load("theirs.bin")[PROBES]
    monkeypatch.setattr("w2v_torch.storage.fasttext.MAPPED_BYTES", 0)
    np.testing.assert_array_equal(w2v.load("theirs.bin")[PROBES], expected)
    w2v.train(TEXTS, model="fasttext", init="theirs.bin", dim=7, buckets=5000, epochs=1)
    assert Path("theirs.bin").read_bytes() == whole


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
        (["0.5\t1\t2", "-1e-3\t3\t4"], "only numbers"),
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


def write_rows(words, binary):
    """A word2vec file of these bytes, in which each word's vector is its row's number and 0.5."""
    rows = [np.array([at, 0.5], "<f4") for at in range(len(words))]
    numbers = [row.tobytes() if binary else b"%f %f" % tuple(row) for row in rows]
    lines = [b"%s %s\n" % pair for pair in zip(words, numbers, strict=True)]
    Path("file").write_bytes(b"%d 2\n" % len(words) + b"".join(lines))
    return "file"


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([b"a", ("я" * 60).encode()[:99]], "1 word is damaged"),
        ([b"a" * 97 + b"\xc3", "日本語".encode()[:-1], "a😀".encode()], "2 words are damaged"),
        (["мир".encode(), "дом".encode(), b"a\xffb"], "1 word is damaged"),
    ],
)
def test_a_few_damaged_words_load_and_are_counted(words, message, binary, caplog):
    vectors = w2v.load(write_rows(words, binary))
    assert vectors.words == [word.decode(errors="replace") for word in words]
    assert vectors.vectors[:, 0].tolist() == list(range(len(words)))
    assert message in caplog.text
    assert load_beside_text("file", "cp1252").words == vectors.words


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("words", "encoding"),
    [(["the", "café"], "cp1252"), (["für", "it’s"], "cp1252"), (["日本", "模型", "一"], "gbk")],
)
def test_another_encoding_is_refused_until_it_is_named(words, encoding, binary):
    write_rows([word.encode(encoding) for word in words], binary)
    with pytest.raises(w2v.W2VError, match="--encoding.*encoding=.*data.encoding="):
        w2v.load("file")
    assert w2v.load("file", encoding).words == load_beside_text("file", encoding).words == words
    write_rows([word.encode() for word in words], binary)
    assert load_beside_text("file", encoding).words == words


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_text_file_in_utf16(encoding):
    Path("file").write_text("café 1 2\nb 3 4\n", encoding)
    with pytest.raises(w2v.W2VError, match="--encoding"):
        w2v.load("file")
    assert load_beside_text("file", encoding).words == ["café", "b"]
    with pytest.raises(w2v.W2VError, match="not an encoding"):
        w2v.load("file", "ansi-ish")


def test_a_fasttext_model_in_another_encoding_keeps_its_hashes(caplog):
    lines = ["__label__thé café für", "__label__b naïve the"] * 20
    Path("text").write_text("\n".join(lines), "cp1252")
    fasttext.train_unsupervised("text", **QUIET).save_model("vectors.bin")
    fasttext.train_supervised("text", minn=2, maxn=3, lr=1, **QUIET).save_model("labels.bin")
    raw, named = w2v.load("vectors.bin"), load_beside_text("vectors.bin", "cp1252")
    assert "--encoding" in caplog.text
    np.testing.assert_array_equal(named["café"], raw["caf\udce9"])
    w2v.load("labels.bin", "cp1252").save("copy.safetensors")
    np.testing.assert_array_equal(
        w2v.load("copy.safetensors").predict_proba("cafés"),
        w2v.load("labels.bin").predict_proba("caf\udce9s"),
    )


@pytest.mark.parametrize("binary", [False, True])
def test_the_first_row_of_a_repeated_word_counts(binary, caplog):
    vectors = w2v.load(write_rows([b"a", b"b", b"a", b"c", b"a"], binary))
    assert vectors.words == ["a", "b", "c"]
    assert vectors.vectors[:, 0].tolist() == [0, 1, 3]
    assert "2 rows repeat an earlier word, such as 'a'" in caplog.text


def test_the_column_numbers_that_pandas_writes_are_not_a_vector():
    assert w2v.load(write_lines("a.tsv", ["\t0\t1\t2", "7\t1\t2\t3"])).words == ["7"]


def test_a_tree_of_many_labels_needs_little_memory():
    size, rng = 15_000, np.random.default_rng(0)
    arguments = Arguments(4, 5, 5, 1, 5, 1, HIERARCHICAL, SUPERVISED, 0, 0, 0, 100, 1e-4)
    counts = np.r_[1, 1, size // np.arange(1, size + 1)]
    inputs, outputs = (rng.standard_normal((rows, 4), np.float32) for rows in (2, size))
    labels = [f"__label__{at}" for at in range(size)]
    model = FastTextClassifier(FastTextFile(arguments, ["a", "b"], labels, counts, inputs, outputs))
    texts = ["a", "b", "a b", "unknown"]
    best = model.predict(texts, k=5)
    tracemalloc.start()
    try:
        probabilities = model.predict_proba(texts)
        assert model.explain("a b", "7", k=2)[0][0] == model.top_features("7")[0][0]
        model.predict(texts * 500)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :5]
    assert best == order.astype(str).tolist()
    assert likeliest(probabilities, 5).tolist() == order.tolist()
    assert model.predict("a") == best[0][0]
