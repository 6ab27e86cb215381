"""Lists of item IDs, in the shapes in which people have them."""

import json

import numpy as np
import pandas as pd
import pytest

import w2v_torch as w2v
from tests.support import encode, write_lines
from w2v_torch.reading import files

BASKETS = [["Whole Milk", "SKU-7", "101"], ["101", "Kellogg's [6]"], ["SKU-7", "Whole Milk"]]


def baskets_of(corpus):
    ends = np.flatnonzero(corpus.ids < 0) + 1
    return [[corpus.words[at] for at in line[:-1]] for line in np.split(corpus.ids, ends[:-1])]


@pytest.mark.parametrize("name", ["b.txt", "b.csv"])
@pytest.mark.parametrize(
    "spell",
    [",".join, ", ".join, " ; ".join, "\t".join, "|".join, str, json.dumps]
    + [lambda items: str(tuple(items)), lambda items: str(np.array(items))]
    + [lambda items: ",".join(items) + ",,", lambda items: '"' + '","'.join(items) + '",""'],
)
def test_a_basket_on_each_line(name, spell):
    assert baskets_of(encode(write_lines(name, map(spell, BASKETS)), tokenizer="items")) == BASKETS


def test_a_column_of_lists_in_any_table():
    frame = pd.DataFrame({"order": [1, 2, 3], "items": BASKETS})
    frame.to_json("b.jsonl", orient="records", lines=True)
    frame.to_parquet("b.parquet")
    frame.to_csv("b.csv")
    assert baskets_of(encode(frame, text_column="items")) == BASKETS
    for source in ("b.csv", "b.jsonl", "b.parquet"):
        assert baskets_of(encode(source, text_column="items", tokenizer="items")) == BASKETS
    with pytest.raises(w2v.W2VError, match="data.text_column="):
        encode("b.csv", tokenizer="items")


def test_a_header_is_never_taken_for_a_basket():
    lines = ["milk;[New] tea", "milk;egg"]
    corpus = encode(write_lines("b.csv", ["text", *lines]), tokenizer="items")
    assert baskets_of(corpus) == [["milk", "[New] tea"], ["milk", "egg"]]
    pd.DataFrame([["milk", "tea"], ["milk", "egg"]]).to_csv("b.csv")
    with pytest.raises(w2v.W2VError, match="may be a header"):
        encode("b.csv", tokenizer="items")


def test_random_items_survive_the_edges_of_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 300)
    rng = np.random.default_rng(0)

    def item():
        return "x" + "".join(rng.choice(list("ab é-'.("), 5)) + "y"

    baskets = [[item() for _ in range(rng.integers(2, 90))] for _ in range(40)]
    path = write_lines("b.txt", map(", ".join, baskets))
    assert baskets_of(encode(path, tokenizer="items", min_count=1)) == baskets


@pytest.mark.parametrize(
    ("line", "tokenizer", "fix"),
    [
        ("101,113,119", "words", "items"),
        ("101,113,119", "whitespace", "items"),
        ("A-1, B-2, C-3", "whitespace", "items"),
        ("[101, 113, 119]", "whitespace", "items"),
        ("101 113 119", "items", "whitespace"),
    ],
)
def test_the_wrong_tokenizer_is_refused_with_the_right_one(line, tokenizer, fix):
    with pytest.raises(w2v.W2VError, match=f"data.tokenizer={fix}"):
        encode([line] * 3, tokenizer=tokenizer)


def test_prepared_text_may_have_commas():
    assert "eax," in encode(["mov eax, ebx;", "add eax, 1;"], tokenizer="whitespace").words
    assert "1,000" in encode(["1,000 2,000", "", "", ""]).words


def test_an_id_is_the_same_as_an_integer_or_a_whole_float():
    vectors = w2v.train([[101.0, 7.0, np.nan], [101, 8]], dim=7, epochs=1)
    assert vectors.words == ["101", "7", "8"]
    assert vectors.most_similar(101) == vectors.most_similar(101.0) == vectors.most_similar("101")


def long_format():
    rng, shelf = np.random.default_rng(0), ["whole milk", "Olive Oil", "red apples", "tea", "a, b"]
    orders = [rng.choice(shelf, 3, replace=False).tolist() for _ in range(20)]
    rows = [(order, item) for order, items in enumerate(orders) for item in items]
    return pd.DataFrame(rows, columns=["order", "item"]), orders


@pytest.mark.parametrize("name", ["b.csv", "b.parquet", "b.jsonl", None])
def test_a_row_for_each_item_needs_its_group_column(name):
    frame, orders = long_format()
    frame = frame.iloc[np.argsort(np.arange(len(frame)) % 3, kind="stable")]
    frame.to_csv("b.csv", index=False)
    frame.to_parquet("b.parquet")
    frame.to_json("b.jsonl", orient="records", lines=True)
    source, keys = name or frame, {"text_column": "item", "group_column": "order"}
    assert baskets_of(encode(source, tokenizer="items", **keys)) == orders
    assert w2v.train(source, dim=7, epochs=1, **keys).embed("Olive Oil").any()
    for tokenizer in ("words", "items", "whitespace"):
        with pytest.raises(w2v.W2VError, match="data.group_column=order"):
            encode(source, text_column="item", tokenizer=tokenizer)
    assert "olive" in encode(source, text_column="item", group_column="none").words


@pytest.mark.parametrize("keys", [{}, {"tokenizer": "items"}])
def test_the_first_refusal_of_such_a_table_names_the_group_column(keys):
    long_format()[0].to_csv("b.csv", index=False)
    with pytest.raises(w2v.W2VError, match="data.group_column="):
        encode("b.csv", **keys)
