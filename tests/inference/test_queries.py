import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import jensenshannon
from threadpoolctl import threadpool_info

import w2v_torch as w2v
from tests.support import python, topical
from w2v_torch.inference import search
from w2v_torch.models import CBOW, FastText

WORDS = [f"w{n}" for n in range(300)]
TABLE = np.random.default_rng(0).normal(size=(300, 9)).astype(np.float32)
VECTORS = w2v.Vectors(WORDS, TABLE)


def assert_same_ranking(ours, theirs):
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    np.testing.assert_allclose([s for _, s in ours], [s for _, s in theirs], rtol=1e-4)


def test_the_lectures_cosines():
    vectors = w2v.Vectors(["apricot", "digital", "information"], [[2, 0, 0], [0, 1, 2], [1, 6, 1]])
    assert vectors.similarity("apricot", "information") == pytest.approx(0.1622, abs=5e-5)
    assert vectors.similarity("digital", "information") == pytest.approx(0.5804, abs=5e-5)
    assert vectors.similarity("apricot", "digital") == 0


@pytest.mark.parametrize("block", [1 << 21, 37])
def test_queries_agree_with_gensim(block, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", block)
    theirs = pytest.importorskip("gensim").models.KeyedVectors(9)
    theirs.add_vectors(WORDS, TABLE)
    assert_same_ranking(
        VECTORS.most_similar(["w1", "w2"], ["w3", "w4"]),
        theirs.most_similar(["w1", "w2"], ["w3", "w4"]),
    )
    assert_same_ranking(VECTORS.most_similar(TABLE[5]), theirs.similar_by_vector(TABLE[5]))
    assert_same_ranking(
        VECTORS.analogy("w1", "w2", "w3"), theirs.most_similar(["w2", "w3"], ["w1"])
    )
    assert_same_ranking(
        VECTORS.analogy("w1", "w2", "w3", method="mul"),
        theirs.most_similar_cosmul(["w2", "w3"], ["w1"]),
    )
    for word, ranking in zip(WORDS, VECTORS.most_similar_batch(WORDS[:20], k=4), strict=False):
        assert_same_ranking(ranking, theirs.most_similar(word, topn=4))


@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_what_a_full_sort_finds(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(search, "_BLOCK", int(rng.integers(50, 5_000)))
    monkeypatch.setattr(search, "_SHARED_FROM", seed % 2 * 10**9)
    rows, count, k = rng.choice([3, 200, 9_000]), rng.integers(1, 40), int(rng.integers(1, 30))
    table, queries = (rng.integers(-3, 4, (n, 4)).astype(np.float32) for n in (rows, count))
    scores = queries @ table.T  # whole numbers, with many ties
    for found, values in [
        search.best_products(table, queries, k),
        map(np.array, zip(*(search.best(row, k) for row in scores), strict=True)),
    ]:
        np.testing.assert_array_equal(values, -np.sort(-scores)[:, :k])
        np.testing.assert_array_equal(values, np.take_along_axis(scores, found, axis=1))
        assert all(len(set(row)) == len(row) for row in found)


def test_overlapping_searches_give_numpy_its_threads_back():
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(VECTORS.most_similar_batch, [WORDS] * 40))
    assert threadpool_info() == before


def test_asking_for_more_neighbours_than_there_are():
    assert len(VECTORS.most_similar("w1", k=1000)) == 299


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("measure", "formula"),
    [
        ("dot", np.dot),
        ("cosine", lambda v, w: v @ w / np.linalg.norm(v) / np.linalg.norm(w)),
        ("jaccard", lambda v, w: np.minimum(v, w).sum() / np.maximum(v, w).sum()),
        ("dice", lambda v, w: 2 * np.minimum(v, w).sum() / (v + w).sum()),
        ("js", lambda v, w: 1 - jensenshannon(v, w, base=2) ** 2),
    ],
)
def test_measures_follow_the_lectures_formulas(store, measure, formula):
    table = (TABLE[:40] + 0.5).clip(min=0)
    vectors = w2v.Vectors(WORDS[:40], store(table))
    expected = sorted(
        ((WORDS[at], formula(table[0], table[at])) for at in range(1, 40)),
        key=lambda pair: -pair[1],
    )
    assert_same_ranking(vectors.most_similar("w0", measure=measure), expected[:10])
    batch = vectors.most_similar_batch(["w0", "w1"], measure=measure)
    assert_same_ranking(batch[0], expected[:10])
    assert vectors.similarity("w0", expected[0][0], measure) == pytest.approx(
        expected[0][1], rel=1e-4
    )


@pytest.mark.parametrize("measure", ["jaccard", "dice", "js"])
def test_measures_of_overlap_refuse_signed_vectors(measure):
    with pytest.raises(w2v.W2VError, match="non-negative"):
        VECTORS.most_similar("w0", measure=measure)


def test_an_unknown_word_gets_close_spellings():
    with pytest.raises(KeyError, match="did you mean 'france'"):
        w2v.Vectors(["france", "spain"], np.eye(2))["frnace"]


def test_documents_embeddings_and_the_choice_of_side():
    vectors = w2v.train(["aa bb cc", "bb dd"], dim=7)
    np.testing.assert_allclose(
        vectors.embed(["AA, bb zz", "zz"]), [vectors[["aa", "bb"]].mean(0), np.zeros(7)], atol=1e-6
    )
    np.testing.assert_array_equal(
        vectors.to_embedding()(torch.tensor(1)).detach(), vectors[vectors.words[1]]
    )
    both = vectors.module.input.weight + vectors.module.output.weight
    np.testing.assert_array_equal(vectors.using("sum").vectors, both.detach())


@pytest.mark.parametrize("kind", [CBOW, FastText])
def test_a_module_of_ones_own_becomes_vectors_that_it_cannot_change(kind):
    module = kind(WORDS if kind is FastText else len(WORDS), 7)
    expected = module.embed(torch.arange(len(WORDS))).detach().clone()
    w2v.Vectors.from_module(module, WORDS).save("own.safetensors")
    copies = [w2v.load("own.safetensors")]
    if kind is CBOW:
        table = module.input.weight
        copies += [w2v.Vectors(WORDS, one) for one in (module.input, table, table.detach().numpy())]
    module.input.weight.data += 1
    for vectors in copies:
        np.testing.assert_allclose(vectors.vectors, expected, atol=1e-6)
    np.testing.assert_allclose(
        copies[0].module.embed(torch.arange(3)).data, expected[:3], atol=1e-6
    )


def test_a_query_of_plain_vectors_does_not_wait_for_numba():
    w2v.Vectors(["a", "b"], np.eye(2)).save("vectors.safetensors")
    program = """
import sys, w2v_torch as w2v
w2v.load("vectors.safetensors").most_similar("a")
print("numba" in sys.modules)
"""
    assert python("-c", program).stdout == "False\n"


def test_queries_import_neither_torch_nor_the_compiler():
    w2v.train(topical(30)[0], model="fasttext", dim=7, epochs=1).save("vectors.safetensors")
    w2v.train(*topical(30), epochs=1).save("classifier.safetensors")
    program = """
import sys, w2v_torch as w2v
vectors = w2v.load("vectors.safetensors")
vectors.most_similar(vectors.words[0] + "s")
w2v.load("classifier.safetensors").predict(vectors.words)
print("torch" in sys.modules, "numba.np.arraymath" in sys.modules)
"""
    first, second = (python("-c", program).stdout for _ in range(2))  # the first may compile
    assert first.startswith("False ") and second == "False False\n"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_models_answer_from_several_threads_and_after_a_fork():
    texts, labels = topical(100)
    vectors, classifier = w2v.train(texts, dim=7, epochs=1), w2v.train(texts, labels, epochs=1)

    def ask(_=None):
        return (
            vectors.most_similar(vectors.words[0]),
            vectors.embed(texts).tolist(),
            classifier.predict(texts),
        )

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(12)))
    assert answers == [ask()] * 12
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=lambda: queue.put(ask()), daemon=True).start()
    assert queue.get(timeout=30) == answers[0]
