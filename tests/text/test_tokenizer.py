import unicodedata

import numpy as np
import pytest

from w2v_torch.jit import jit
from w2v_torch.text.subwords import Subwords, character_ngrams, fasttext_hash, hash_ngrams
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import tokenize


def hash_words(words):
    whole = jit(lambda data: fasttext_hash(data, 0, len(data)))
    return np.array([whole(word.encode()) for word in words], np.int32)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("किसान आंदोलन", ["किसान", "आंदोलन"]),
        ("résumé " + unicodedata.normalize("NFD", "résumé"), ["résumé", "résumé"]),
        ("In 2020, Plan B cost $3.50.", ["in", "2020", "plan", "b", "cost", "3.50"]),
        ("Don’t 'quote' me—ever", ["don't", "quote", "me", "ever"]),
        ("我爱北京。", ["我", "爱", "北", "京"]),
        ("コーヒーを飲む", ["コーヒー", "を", "飲", "む"]),
        ("กินข้าว", ["กิ", "น", "ข้", "า", "ว"]),
        ("so\u00a0good👍🏽!", ["so", "good", "👍🏽"]),
    ],
)
def test_words_stay_whole(text, tokens):
    assert Tokenizer()(text) == tokens


def test_a_word_processors_punctuation_is_read_as_it_was_typed():
    tokenizer = Tokenizer(punctuation=True)
    typed = tokenizer("""AP - "Wait... it's 'late'--go" """)
    assert tokenizer("AP – “Wait… it’s ‘late’—go”") == typed and typed.count("-") == 3


def test_the_whitespace_tokenizer_takes_tokens_as_written():
    assert Tokenizer("whitespace", False)("007 NA 1.0 Sku-1,a") == ["007", "NA", "1.0", "Sku-1,a"]


@pytest.mark.parametrize(
    "tokenizer", [Tokenizer(), Tokenizer(punctuation=True), Tokenizer("whitespace")]
)
@pytest.mark.parametrize(("block", "memory"), [(1 << 22, 32), (2_100, 32), (2_100, 2)])
def test_the_fast_path_equals_the_pattern_on_random_text(tokenizer, block, memory, monkeypatch):
    monkeypatch.setattr("w2v_torch.reading.files.BLOCK", block)
    monkeypatch.setattr("w2v_torch.text.tokens._MEMORY", memory)
    rng = np.random.default_rng(0)
    alphabet = [
        *"abAB1.,' \t\r\x00\x1f\u00a0\u2028é\u0301ß日本ーกั👍\ud800+#lİ´\u200d™",
        " ",
        "the ",
    ]
    texts = [
        "".join(alphabet[at] for at in rng.integers(len(alphabet), size=rng.integers(30)))
        for _ in range(900)
    ]
    tokens = tokenize(texts, tokenizer)
    found = ["\n" if at < 0 else tokens.types[at] for at in tokens.ids]
    assert found == tokenizer.split("\n".join(texts) + "\n")
    assert found == [token for text in texts for token in [*tokenizer(text), "\n"]]


def test_hashes_are_fasttexts():
    assert hash_words(["<wh", "fé>", "日本語"]).astype(np.uint32).tolist() == [
        1048167652,
        3937609697,
        308035559,
    ]


@pytest.mark.parametrize(("min_n", "max_n"), [(1, 1), (3, 6), (2, 20)])
def test_ngram_hashes_are_those_of_the_ngrams(min_n, max_n):
    words = ["a", "fluffy", "日本語é"]
    grams = [gram for word in words for gram in character_ngrams(word, min_n, max_n)]
    expected = hash_words(grams).astype(np.uint32) % 1000
    np.testing.assert_array_equal(hash_ngrams(words, min_n, max_n, 1000).values, expected)


@pytest.mark.parametrize("buckets", [7, 1000, 2**31 - 1])
def test_an_ngram_finds_its_buckets_row_or_none(buckets):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdé"), rng.integers(1, 8))) for _ in range(200)]
    subwords = Subwords.of(words[:50], 2, 4, buckets)
    places = {bucket: at for at, bucket in enumerate(subwords.used)}
    expected = [places.get(bucket, -1) for bucket in hash_ngrams(words, 2, 4, buckets).values]
    assert subwords.rows(words).values.tolist() == expected


@pytest.mark.parametrize(
    "spellings",
    [
        ["istanbul", "İstanbul", "I\u0307STANBUL"],
        [
            "office",
            "ofﬁce",
            "ｏｆｆｉｃｅ",
            "𝐨𝐟𝐟𝐢𝐜𝐞",
            "of\u200bfi\u2060ce",
            "\u200eof\xadfice\u202c",
        ],
        ["میخواهم", "می\u200cخواهم"],
        ["カタカナ", "ｶﾀｶﾅ"],
        ["❤", "❤\ufe0f"],
        ["don't", "don´t", "donʼt"],
    ],
)
def test_spellings_that_look_alike_are_one_word(spellings):
    assert Tokenizer()(" ".join(spellings)) == spellings[:1] * len(spellings)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        (
            "L’eau dell'acqua qu'il jusqu'à d'histoire",
            "l' eau dell' acqua qu' il jusqu' à d' histoire",
        ),
        ("don't it's we'll o'clock ma'am aujourd'hui м'ясо", None),
        ("C++ C# C F#, g++. A+ c++11", "c++ c# c f# g++ a+ c++ 11"),
        ("a+b 1+1 issue#4 #tag", "a b 1 1 issue 4 tag"),
        ("Brand™ 1½", "brand tm 1 1 2"),
        ("👩\u200d🚀 🇵🇱", None),
    ],
)
def test_where_a_word_ends(text, tokens):
    assert Tokenizer()(text) == (tokens or text).split()
