import re
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import w2v_torch as w2v
from tests.support import ROOT, python, stop_at, write_lines

KEYS = {"dim": 7, "epochs": 10, "threads": 1, "device": "cpu"}


def meals(count, seed=0):
    """One of five mains and one of five sides of a cuisine, so that like never meets like."""
    choices = np.random.default_rng(seed).integers([12, 5, 5], size=(count, 3))
    return [[f"Main {cuisine}-{a}", f"Side {cuisine}-{b}"] for cuisine, a, b in choices]


@pytest.fixture(scope="module")
def shop():
    return w2v.train(meals(2_000), tokenizer="items", **KEYS)


def test_it_recommends_companions_where_neighbours_are_substitutes(shop):
    assert all(item.startswith("Main 3-") for item, _ in shop.most_similar("Main 3-0", k=4))
    found = shop.recommend(["Main 3-0", "no such item", "Main 3-0"], k=5)
    assert all(item.startswith("Side 3-") for item, _ in found)
    assert found == shop.recommend("Main 3-0", 5) == shop.using("sum").recommend({"Main 3-0"}, 5)
    everything = dict(shop.recommend(["Main 3-0", "Side 3-1"], k=1_000))
    assert set(shop.words) - set(everything) == {"Main 3-0", "Side 3-1"}
    assert list(everything.values()) == sorted(everything.values(), reverse=True)


def test_a_basket_with_nothing_known_gets_the_most_popular(shop):
    for basket in ([], ["no such item"]):
        counts = [shop.counts[shop.index[item]] for item, _ in shop.recommend(basket, k=3)]
        assert counts == sorted(shop.counts, reverse=True)[:3]


def test_what_cannot_predict_and_what_is_no_basket_are_refused(shop):
    with pytest.raises(w2v.W2VError, match="needs a model that predicts"):
        w2v.Vectors(shop.words, shop.vectors).recommend(["Main 3-0"])
    with pytest.raises(w2v.W2VError, match="holds another list"):
        shop.recommend(meals(2))
    with pytest.raises(w2v.W2VError, match="data.baskets=True does not apply"):
        w2v.train(meals(9), model="lsa", baskets=True)


def test_the_hit_rate_is_that_of_recommend(shop):
    baskets = [*meals(100, seed=1), *[["new", "newer"]] * 5, ["Main 1-1"] * 2]
    baskets[:50] = [[main, side.replace("Side 1-", "Side 2-")] for main, side in baskets[:50]]
    rng, hits = np.random.default_rng(0), Counter()
    for basket in baskets[:-1]:
        at = rng.integers(2)
        hidden, other = basket[at], basket[1 - at]
        hits["model"] += hidden in dict(shop.recommend([other]))
        hits["popular"] += hidden in [item for item in shop.words if item != other][:10]
    assert w2v.evaluate(shop, baskets)["data"] == {
        "hit_rate_at_10": hits["model"] / 105,
        "popularity_hit_rate_at_10": hits["popular"] / 105,
        "rows": 105,
        "unknown_hidden_items": 5,
    }


def test_baskets_are_scored_in_any_form(shop):
    baskets = meals(40, seed=1)
    expected = w2v.evaluate(shop, baskets)["data"]
    rows = [(order, item) for order, basket in enumerate(baskets) for item in basket]
    frame = pd.DataFrame(rows, columns=["order", "item"])
    frame.to_csv("long.csv", index=False)
    long = {"group_column": "order", "text_column": "item"}
    for source, options in [
        (write_lines("lines.txt", map(", ".join, baskets)), {}),
        (iter(baskets), {}),
        (frame.groupby("order")["item"].apply(list), {}),
        (frame, long),
        ("long.csv", long),
    ]:
        assert [*w2v.evaluate(shop, source, **options).values()] == [expected]
    of_rows = w2v.train("long.csv", **long, **KEYS)
    found = [w2v.evaluate(of_rows, one) for one in ("long.csv", frame, "lines.txt", baskets)]
    assert [list(one.values()) for one in found] == [[found[-1]["data"]]] * 4
    of_lists = w2v.train(baskets, **KEYS)
    assert w2v.evaluate(of_lists, baskets)["data"]["rows"] == 40


def test_ratings_are_still_ratings_unless_one_says_otherwise(shop):
    rated = [("Main 1-1", "Main 1-2", 9), ("Main 1-1", "Main 2-2", 1)]
    assert w2v.evaluate(shop, rated)["data"]["spearman"] == pytest.approx(1)
    assert "hit_rate_at_10" in w2v.evaluate(shop, rated, baskets=True)["data"]
    with pytest.raises(w2v.W2VError, match="only to a table of baskets"):
        w2v.evaluate(shop, rated, baskets=False, group_column="order")


def test_a_run_is_scored_on_baskets_that_it_never_saw():
    """Here a basket can only be learned by heart, so a leak would show."""
    rng = np.random.default_rng(0)
    baskets = [rng.choice(400, 2, replace=False).tolist() for _ in range(600)]
    vectors = w2v.train(baskets, tokenizer="items", **KEYS | {"dim": 100, "epochs": 100})
    assert vectors.validation["rows"] == 60 and vectors.counts.sum() == 2 * 540
    assert vectors.validation["hit_rate_at_10"] < 0.15
    vectors.validation = {"caution": {"smoothing": 1.0}}
    assert w2v.evaluate(vectors, baskets)["data"]["hit_rate_at_10"] > 0.7
    assert w2v.train(baskets, tokenizer="items", baskets=False, **KEYS).counts.sum() == 2 * 600


def test_where_items_are_independent_it_falls_back_on_popularity():
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 201)
    baskets = rng.choice(200, (3_000, 3), p=shares / shares.sum()).tolist()
    vectors = w2v.train(baskets[:2_000], tokenizer="items", threads=1)
    found = w2v.evaluate(vectors, baskets[2_000:])["data"]
    assert found["hit_rate_at_10"] > found["popularity_hit_rate_at_10"] - 0.02


def test_a_run_on_baskets_resumes_exactly(shop):
    with stop_at(0.5):
        w2v.train(meals(2_000), tokenizer="items", out="run", **KEYS)
    resumed = w2v.resume("run", meals(2_000))
    np.testing.assert_array_equal(resumed.vectors, shop.vectors)
    assert w2v.load("run").validation == shop.validation


def test_a_version_1_run_on_baskets_holds_none_out_and_keeps_the_plain_mean():
    shutil.copytree(ROOT / "tests/fixtures/version1/stopped_baskets", "run")
    baskets = [[f"i{(7 * n + 3 * k * k) % 20}" for k in range(5)] for n in range(2_500)]
    vectors = w2v.resume("run", baskets)
    assert vectors.counts.sum() == 12_500 and not vectors.validation
    np.testing.assert_allclose(vectors.embed([["i1", "i2"]])[0], vectors[["i1", "i2"]].mean(0))


@pytest.mark.parametrize(
    "among", [None, [], ["Side 1-1"], ["Main 3-0", "Side 3-1", "Main 2-2", "?"]]
)
@pytest.mark.parametrize("min_count", [None, 30, 10_000])
def test_among_and_min_count_only_filter_the_whole_ranking(shop, among, min_count):
    def kept(ranking):
        common = [one for one in ranking if shop.counts[shop.index[one[0]]] >= (min_count or 0)]
        return [item for item, _ in common if among is None or item in among][:4]

    options = {"k": 4, "among": among, "min_count": min_count}
    for ask in (shop.most_similar, shop.recommend):
        assert list(dict(ask("Main 3-0", **options))) == kept(ask("Main 3-0", k=1_000))
    for ranking in shop.most_similar_batch(["Main 3-0"] * 2, **options):
        assert list(dict(ranking)) == kept(shop.most_similar("Main 3-0", k=1_000))


@pytest.mark.parametrize("options", [{"among": "a"}, {"among": ["?"]}, {"min_count": 2}])
def test_filters_that_cannot_work_are_refused(options):
    with pytest.raises(w2v.W2VError, match=next(iter(options))):
        w2v.Vectors(["a", "b"], np.eye(2)).most_similar("a", **options)


def test_the_command_line(run):
    rows = [f"{order},{item}" for order, basket in enumerate(meals(1_500)) for item in basket]
    keys = ["data.group_column=order", "data.text_column=item", "model.dim=7", "trainer.epochs=10"]
    path = write_lines("orders.csv", ["order,item", *rows])
    output = run("train", f"data.path={path}", *keys, "out=run")
    line = r"held-out baskets: hit rate at 10 (\S+), popularity hit rate at 10 (\S+) on 150 rows"
    ours, popular = map(float, re.findall(line, output)[0])
    assert ours > 0.8 and popular < 0.2
    assert "wordsim" not in output and "w2v recommend run" in output
    assert "on 150 rows" in run("evaluate", "run")
    assert "on 1,500 rows" in run("evaluate", "run", path)
    assert run("recommend", "run", "Main 3-0", "unknown", "-k", "1").startswith("Side 3-")
    stock = write_lines("stock.txt", ["Side 5-1", "", "Main 3-0"])
    for verb in ("recommend", "neighbors"):
        assert run(verb, "run", "Main 3-0", "--among", stock).split()[:-1] == ["Side", "5-1"]
        assert not run(verb, "run", "Main 3-0", "--min-count", "1000")
    program = (
        "import sys, w2v_torch as w; w.load('run').recommend([]); print('torch' in sys.modules)"
    )
    assert python("-c", program).stdout == "False\n"
