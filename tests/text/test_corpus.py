import bz2
import functools
import gzip
import hashlib
import http.server
import lzma
import tempfile
import threading
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
import torch

import w2v_torch as w2v
from tests.support import LECTURE, encode, topical, write_lines
from w2v_torch.reading import datasets, files
from w2v_torch.text import corpus as corpus_module
from w2v_torch.text.device_sampler import DeviceSampler
from w2v_torch.text.sampler import Sampler, Sampling

TEXT = "\n".join(LECTURE) + "\n"


def lines_of(corpus):
    text = " ".join("\n" if at < 0 else corpus.words[at] for at in corpus.ids)
    return [line.strip() for line in text.splitlines()]


def pairs(texts, window, on_device=False):
    corpus = encode(texts)
    sampler = Sampler(corpus, Sampling(window=window), hold_out=False)
    source = DeviceSampler(sampler, torch.device("cpu")) if on_device else sampler
    targets, left, right = map(np.asarray, source.draw(np.arange(sampler.spans)[::-1].copy(), 0))
    words = [corpus.words[at] for at in targets[:, 0]]
    spans = [range(i - left[i], i + right[i] + 1) for i in range(len(words))]
    return [(words[i], words[j]) for i, span in enumerate(spans) for j in span if j != i]


def test_texts_are_words_not_letters():
    assert sorted(w2v.train(["tax cuts now", "tax rises later"], dim=7)) == [
        "cuts",
        "later",
        "now",
        "rises",
        "tax",
    ]


def test_a_generator_gives_the_same_model_as_a_list():
    texts, options = topical(50)[0], {"dim": 7, "epochs": 2, "threads": 1, "device": "cpu"}
    expected = w2v.train(texts, **options).vectors
    for source in (iter(texts), map(str.split, texts), pd.DataFrame({"Text": texts})):
        np.testing.assert_array_equal(w2v.train(source, **options).vectors, expected)


def test_token_lists_are_taken_as_they_are():
    assert encode([["New York", "007", 7], ("007", None)]).words == ["007", "7", "New York"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.txt", b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n\r\n").encode()),
        ("mac.txt", TEXT.replace("\n", "\r").encode()[:-1]),
        ("a.txt.gz", gzip.compress(TEXT.encode())),
        ("a.BZ2", bz2.compress(TEXT.encode())),
        ("a.xz", lzma.compress(TEXT.encode())),
        ("a.zst", pyarrow.compress(TEXT.encode(), "zstd", asbytes=True)),
        ("a.csv", b"id,text\n" + "".join(f"1,{line}\n" for line in LECTURE).encode()),
        ("labelled.txt", "".join(f"__label__x {line}\n" for line in LECTURE).encode()),
    ],
)
def test_every_way_of_saving_a_corpus_reads_the_same(name, content):
    Path(name).write_bytes(content)
    assert lines_of(encode(name)) == LECTURE


def test_folders_and_globs_join_files_without_joining_their_lines():
    Path("in/deeper").mkdir(parents=True)
    Path("in/a.txt").write_text("\n".join(LECTURE[:3]))
    Path("in/deeper/b.txt").write_text("\n".join(LECTURE[3:]))
    Path("in/.DS_Store").write_bytes(b"\xff\0")
    assert lines_of(encode("in")) == lines_of(encode("in/**/*.txt")) == LECTURE


def test_no_line_or_word_is_cut_at_the_edge_of_a_block(monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1000)
    monkeypatch.setattr(corpus_module, "_SLAB", 777)
    lines = [" ".join(f"é{n % 97}" for n in range(50_000)), "é1 é2"]
    assert lines_of(encode(write_lines("long.txt", lines))) == lines
    assert len(pairs("long.txt", window=2)) == 4 * 50_000 - 6 + 2


def test_what_is_dropped_is_counted():
    corpus = encode(["a a b", "", "c " + "x" * 150_000, "a"], min_count=2)
    assert lines_of(corpus) == ["a a", "a"]
    assert vars(corpus.tally) == {"rows": 4, "rows_dropped": 2, "tokens": 6, "tokens_dropped": 3}


def test_other_encodings_are_named_not_guessed():
    Path("old.txt").write_bytes("plain line\ncafé au lait\n".encode("cp1252"))
    with pytest.raises(w2v.W2VError, match=r"old.txt, line 2.*data.encoding="):
        encode("old.txt")
    assert "café" in encode("old.txt", encoding="cp1252").words
    Path("wide.txt").write_bytes(TEXT.encode("utf-16-le"))
    with pytest.raises(w2v.W2VError, match="data.encoding="):
        encode("wide.txt")


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        ([], {}, "no words"),
        (["a b c"], {"min_count": 2}, "min_count"),
        (["a", "b", "a"], {}, "no line has two"),
    ],
)
def test_training_on_nothing_is_an_error(texts, options, cause):
    with pytest.raises(w2v.W2VError, match=cause):
        w2v.train(texts, **options)


@pytest.mark.parametrize("on_device", [False, True])
def test_windows_give_the_lectures_pairs(on_device):
    found = pairs(LECTURE, 2, on_device)
    assert (len(found), len(set(found))) == (40, 30)
    assert len(pairs(["make america great again"], 1, on_device)) == 6
    assert pairs(["a a"], 5, on_device) == [("a", "a")] * 2
    assert set(pairs(["a b", "c d"], 5, on_device)) == {
        ("a", "b"),
        ("b", "a"),
        ("c", "d"),
        ("d", "c"),
    }


@pytest.mark.parametrize("on_device", [False, True])
def test_subsampling_reach_and_noise_follow_their_formulas(on_device):
    shares = np.array([0.7, 0.2, 0.07, 0.03])
    corpus = encode([np.random.default_rng(0).choice(list("abcd"), 400_000, p=shares).tolist()])
    model = Sampling(window=3, shrink_window=True, negatives=5, subsample=0.02, noise_exponent=0.5)
    sampler = Sampler(corpus, model)
    source = DeviceSampler(sampler, torch.device("cpu")) if on_device else sampler
    targets, left, _ = map(np.asarray, source.draw(np.arange(sampler.spans), 1))
    targets = targets[left > 0]
    keep = np.minimum(1, np.sqrt(0.02 / shares) + 0.02 / shares)
    np.testing.assert_allclose(np.bincount(targets[:, 0]) / corpus.counts, keep, rtol=0.03)
    noise = np.bincount(targets[:, 1:].ravel()) / targets[:, 1:].size
    np.testing.assert_allclose(noise, shares**0.5 / (shares**0.5).sum(), rtol=0.04)
    np.testing.assert_allclose(np.bincount(left)[1:] / len(targets), 1 / 3, rtol=0.05)


def test_held_out_windows_are_the_ones_that_training_skips():
    corpus = encode([[f"w{n}" for n in range(5_000)]])
    sampler = Sampler(corpus, Sampling(window=2))
    trained, held = (
        Counter(batch.targets[batch.left + batch.right > 0, 0].tolist())
        for batch in (sampler.draw(np.arange(sampler.spans), 0), sampler.held_out())
    )
    assert len(held) == 4
    assert trained + held == Counter(range(5_000))


def test_phrases_are_learned_saved_and_applied(monkeypatch):
    monkeypatch.setattr(corpus_module, "_SLAB", 101)
    texts = [
        f"{a} new york {b}" for a, b in zip(topical(300)[0], topical(300, seed=1)[0], strict=True)
    ]
    w2v.train(texts, phrases=True, dim=7, epochs=1).save("model.safetensors")
    vectors = w2v.load("model.safetensors")
    assert vectors.counts[vectors.index["new_york"]] == 300
    assert "york" not in vectors
    assert vectors.tokenizer("New York, new shoes") == ["new_york", "new", "shoes"]
    np.testing.assert_allclose(vectors.embed(["New York"])[0], vectors["New York"])


def test_text8_is_verified_and_downloaded_once(tmp_path, monkeypatch):
    with zipfile.ZipFile("text8.zip", "w") as archive:
        archive.writestr("text8", " ".join(LECTURE))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            datasets, "TEXT8_URL", f"http://127.0.0.1:{server.server_port}/text8.zip"
        )
        with pytest.raises(w2v.W2VError, match="MD5"):
            datasets.corpus_source("text8")
        digest = hashlib.md5(Path("text8.zip").read_bytes()).hexdigest()
        monkeypatch.setattr(datasets, "TEXT8_HASH", f"md5:{digest}")
        datasets.corpus_source("text8")
        server.shutdown()
    assert lines_of(encode(datasets.corpus_source("text8"))) == [" ".join(LECTURE)]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", functools.partial(open, "/dev/full", "w+b"))
    with pytest.raises(w2v.W2VError, match=f"{tempfile.gettempdir()}: No space.*TMPDIR"):
        encode(LECTURE)
