"""fastText's classifiers, dense and quantised, answer here as they do there."""

import gzip
import pickle
import struct
import tracemalloc
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import damaged, write_lines
from w2v_torch.inference import fasttext_classifier
from w2v_torch.storage import fasttext as storage
from w2v_torch.storage.checkpoint import load_checkpoint

fasttext = pytest.importorskip("fasttext")

_rng = np.random.default_rng(0)
WORDS = ["".join(_rng.choice(list("abcdeéя日😀"), _rng.integers(1, 7))) for _ in range(400)]
TESTS = [
    *(" ".join(_rng.choice(WORDS, size)) for size in _rng.integers(1, 6, 40)),
    " ".join(WORDS),
    "",
    "x",
    "unseen é  \t\v\f\r\0 <> \x1f \xa0 __label__3 __label",
]
NGRAMS = {"minn": 1, "maxn": 3, "wordNgrams": 3, "bucket": 300}
PRUNED = {"cutoff": 270, "qnorm": True}
# Each is how it is trained, how it is quantised, and its labels. A quantiser needs 256 rows.
MODELS = {
    "dense": (NGRAMS | {"dim": 37}, None, 7),
    "softmax": (NGRAMS, {}, 7),
    "words only": ({}, {"dsub": 9}, 7),
    "pruned": (NGRAMS, PRUNED, 7),
    "hs": (NGRAMS | {"loss": "hs"}, PRUNED | {"dsub": 3}, 7),
    "ova": (NGRAMS | {"loss": "ova"}, PRUNED, 7),
    "ns": (NGRAMS | {"loss": "ns"}, PRUNED, 7),
    "outputs": (NGRAMS, {"cutoff": 270, "qout": True}, 260),
    "hs outputs": (NGRAMS | {"loss": "hs"}, PRUNED | {"qout": True, "dsub": 4}, 260),
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """From a name in MODELS to the file that fastText wrote."""
    folder = tmp_path_factory.mktemp("fasttext")

    @cache
    def make(name):
        training, quantising, labels = MODELS[name]
        lines = [f"__label__{at % labels} {WORDS[at]} {WORDS[at % labels]}" for at in range(400)]
        options = {"dim": 5, "lr": 1, "epoch": 20, "thread": 1, "verbose": 0} | training
        model = fasttext.train_supervised(write_lines(folder / "text", lines), **options)
        if quantising is not None:
            model.quantize(**quantising)
        model.save_model(str(folder / name))
        return folder / name

    return make


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_fasttexts_labels_and_probabilities(made, name):
    ours, theirs = w2v.load(made(name)), fasttext.load_model(str(made(name)))
    probabilities = ours.predict_proba(TESTS)
    for row, names, chances in zip(probabilities, *theirs.predict(TESTS, k=5), strict=True):
        columns = [ours.labels.index(name.removeprefix("__label__")) for name in names]
        np.testing.assert_allclose(row[columns], chances, atol=1e-4, rtol=0)
    best = [names[0].removeprefix("__label__") for names in theirs.predict(TESTS)[0]]
    assert ours.predict(TESTS) == [ours.predict(text) for text in TESTS] == best
    np.testing.assert_array_equal([ours.predict_proba(text) for text in TESTS], probabilities)
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :3]
    assert ours.predict(TESTS, k=3) == np.array(ours.labels)[order].tolist()


@pytest.mark.parametrize("name", ["dense", "words only", "hs outputs"])
def test_a_checkpoint_and_a_pickle_keep_its_answers_and_its_size(made, name):
    model = w2v.load(made(name))
    expected = model.predict_proba(TESTS)
    model.save("copy.safetensors")
    Path("copy.gz").write_bytes(gzip.compress(made(name).read_bytes()))
    copies = [w2v.load("copy.safetensors"), w2v.load("copy.gz"), pickle.loads(pickle.dumps(model))]
    for copy in copies:
        np.testing.assert_array_equal(copy.predict_proba(TESTS), expected)
    assert Path("copy.safetensors").stat().st_size < 1.5 * made(name).stat().st_size


@pytest.mark.parametrize("name", ["dense", "outputs"])
def test_explain_and_top_give_each_rows_share_of_the_score(made, name):
    model, theirs = w2v.load(made(name)), fasttext.load_model(str(made(name)))
    bag, output = (part.weight.detach().numpy() for part in model.module)
    for row in (0, len(bag) - 1):
        np.testing.assert_allclose(bag[row], theirs.get_input_vector(row), atol=1e-6)
    direction = output[2] - output.mean(axis=0)
    pushes = [push for _, push in model.explain(TESTS[0], model.labels[2], k=1000)]
    lead = (model.features(TESTS[0]) @ bag @ direction).item()
    assert sum(pushes) == pytest.approx(lead, abs=1e-4)
    [(_, strongest)] = model.top(1)[model.labels[2]]
    assert strongest == pytest.approx((bag @ direction).max(), rel=1e-4)


@pytest.mark.parametrize("name", ["dense", "pruned"])
def test_explain_spells_the_ngrams_that_fasttext_hashed(made, name):
    model, word = w2v.load(made(name)), WORDS[0]
    names = {name for name, _ in model.explain(f"{word} __label__1 {word}", k=1000)}
    ngrams = fasttext.load_model(str(made("dense"))).get_subwords(word)[0][1:]
    phrases = {f"{word} {word}", f"{word} </s>", f"{word} {word} </s>"}
    assert {"</s>"} < names <= {word, "</s>", *phrases, *(f"[{ngram}]" for ngram in ngrams)}
    assert all(model.explain(text) for text in [*TESTS, "caf\udce9 \udca9"])


def test_the_verbs_take_a_quantised_model(made, run):
    path, texts = str(made("hs")), write_lines("texts.txt", TESTS[:9])
    rows = [line.split("\t") for line in run("predict", path, texts, "--explain").splitlines()]
    assert [row[0] for row in rows] == w2v.load(path).predict(TESTS[:9])
    assert len(run("top", path, "-k", "2").splitlines()) == 7 * 3


def test_threads_tokens_and_line_breaks_change_nothing(made, monkeypatch):
    model = w2v.load(made("pruned"))
    expected, labels = model.predict_proba(TESTS), model.predict(TESTS)
    monkeypatch.setattr("w2v_torch.threads._LARGE_SHARE", 200)
    monkeypatch.setattr(fasttext_classifier, "_CORES", 3)
    assert model.predict(TESTS) == labels
    for texts in ([text.replace(" ", "\n") for text in TESTS], [text.split(" ") for text in TESTS]):
        np.testing.assert_array_equal(model.predict_proba(texts), expected)
    assert model.predict([]) == []
    assert model.predict("a\ud83d") == model.predict("a?")
    assert len(model.predict("a", k=100)) == 7


@pytest.mark.parametrize("name", ["pruned", "hs"])
def test_an_unsure_answer_is_none(made, name):
    model = w2v.load(made(name))
    tops = model.predict_proba(TESTS).max(axis=1)
    least = np.median(tops) + 1e-9
    chances = [dict(zip(model.labels, row, strict=True)) for row in model.predict_proba(TESTS)]
    pairs = zip(model.predict(TESTS, 2), chances, strict=True)
    sure = [[label for label in labels if chance[label] >= least] for labels, chance in pairs]
    for k, expected in [(None, [row[0] if row else None for row in sure]), (2, sure)]:
        assert model.predict(TESTS, k, min_probability=least) == expected
        assert [model.predict(text, k, min_probability=least) for text in TESTS] == expected


def test_a_large_matrix_is_mapped_and_checked_as_it_is_used(made, monkeypatch):
    model = w2v.load(made("dense"))
    monkeypatch.setattr(storage, "MAPPED_BYTES", 1000)
    mapped = w2v.load(made("dense"))
    assert model.file.inputs.flags.owndata and not mapped.file.inputs.flags.owndata
    np.testing.assert_array_equal(mapped.predict_proba(TESTS), model.predict_proba(TESTS))
    mapped.save("copy.safetensors")
    assert mapped.top(2) == w2v.load("copy.safetensors").top(2) == model.top(2)
    end_of_line = model.file.inputs[model.file.words.index("</s>")].tobytes()
    bad_row = struct.pack("<f", np.nan) + end_of_line[4:]
    Path("bad.bin").write_bytes(made("dense").read_bytes().replace(end_of_line, bad_row))
    bad = w2v.load("bad.bin")
    with pytest.raises(w2v.W2VError, match="not finite"):
        bad.predict("a")


@pytest.mark.parametrize("name", ["dense", "pruned", "hs outputs"])
def test_damage_gives_answers_or_our_error(made, name):
    Path("file").write_bytes(made(name).read_bytes())
    assert damaged("file", lambda name: w2v.load(name).predict(TESTS, k=2), trials=240) > 80


def test_no_size_is_believed_before_its_bytes_are_found(made):
    """Each place in the file's headers is given a huge, a negative and a slightly wrong number."""
    whole, file = made("hs outputs").read_bytes(), w2v.load(made("hs outputs")).file
    places = [*range(8, 92, 4)]
    for matrix in (file.inputs, file.outputs):
        codes, norms = whole.index(matrix.codes.tobytes()), whole.index(matrix.norms.tobytes())
        for start, size in [(codes - 20, 20), (codes + matrix.codes.size, 16), (norms - 16, 16)]:
            places += range(start, start + size, 4)
    pairs = whole.index(file.inputs.codes.tobytes()) - 22 - 8 * len(file.kept_buckets)
    refusals = dict.fromkeys([*places, pairs + 4], 0)
    tracemalloc.start()
    try:
        for at in refusals:
            for number in (2**31 - 1, -7, struct.unpack_from("<i", whole, at)[0] + 1):
                Path("bad").write_bytes(whole[:at] + struct.pack("<i", number) + whole[at + 4 :])
                try:
                    w2v.load("bad")
                except w2v.W2VError:
                    refusals[at] += 1
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
    assert all(count == 3 for at, count in refusals.items() if at >= 92)


def test_a_checkpoint_whose_parts_do_not_fit_is_refused(made):
    w2v.load(made("pruned")).save("copy.safetensors")
    whole = load_checkpoint(Path("copy.safetensors"))
    inputs = whole.parts["inputs"]
    short = replace(inputs, arrays=inputs.arrays | {"norms": inputs.arrays["norms"][:9]})
    for changes in [
        {"values": whole.values | {"words": whole.values["words"] + ["more"]}},
        {"parts": {"inputs": replace(inputs, values={"width": 1})}},
        {"parts": {"inputs": short}},
    ]:
        replace(whole, **changes).save(Path("bad.safetensors"))
        with pytest.raises(w2v.W2VError, match="do not fit"):
            w2v.load("bad.safetensors")
