from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import w2v_torch as w2v
from tests.support import damaged, topical, write_lines
from w2v_torch.evaluation.word_vectors import ANALOGIES, WORDSIM
from w2v_torch.reading.word_tests import WordTest, read_word_test

PAIRS = [("tea", "coffee"), ("cat", "dog"), ("sun", "moon")]


def test_word_scores_agree_with_gensim():
    rng = np.random.default_rng(0)
    questions = read_word_test(ANALOGIES).rows
    table = {
        word: rng.normal(size=20) for row in read_word_test(WORDSIM).rows[:300] for word in row
    }
    for a, b, _, _ in questions[:500:20]:  # capitals, a noisy step from their countries
        table[a] = rng.normal(size=20)
        table[b] = table[a] + 1 + rng.normal(size=20)
    table["athens"] = table["Athens"] + 0.1
    theirs = pytest.importorskip("gensim").models.KeyedVectors(20)
    theirs.add_vectors(list(table), list(table.values()))
    ours = w2v.evaluate(w2v.Vectors(list(table), theirs.vectors))
    _, (rho, _), unknown = theirs.evaluate_word_pairs(WORDSIM)
    accuracy, sections = theirs.evaluate_word_analogies(ANALOGIES)
    assert ours[WORDSIM.name]["spearman"] == pytest.approx(rho, abs=1e-3)
    assert ours[WORDSIM.name]["covered"] == round(353 * (1 - unknown / 100))
    assert 0.1 < ours[ANALOGIES.name]["accuracy"] == pytest.approx(accuracy)
    assert ours[ANALOGIES.name]["covered"] == len(
        sections[-1]["correct"] + sections[-1]["incorrect"]
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["# a comment", "tea\tcoffee\t8.5", "cat\tdog\t7", "sun\tmoon\t0.25"],
        ["tea coffee 8,5", "", "cat  dog 7", "sun moon .25"],
        [
            "\ufeffMy ratings;;",
            "Word 1;Word 2;Mean",
            "tea;coffee;8,5",
            ";;",
            "cat; dog ;7",
            "sun;moon;0,25",
        ],
        ["a,b,score", 'tea,coffee,"8,5"', "cat,dog,7", 'sun,moon,"0,25"'],
        ["id,a,b,pos,Score,sd", "1,tea,coffee,N,8.5,1", "2,cat,dog,N,7,1", "3,sun,moon,N,0.25,2"],
    ],
)
def test_similarity_files_as_people_save_them(lines):
    test = read_word_test(Path(write_lines("ratings.csv", lines)))
    assert (test.rows, test.ratings) == (PAIRS, [8.5, 7, 0.25])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["tea,coffee,8,5", "cat,dog,7,0"], "decimal commas"),
        (["tea,coffee,8,5", "cat,dog,7"], "decimal commas"),
        (["a,b,score", "c,d,", "e,f,2"], "line 2"),
        (["c d NaN", "e f 2"], "line 1"),
        (["a b 1", "c d high", "e f 2"], "line 2"),
        (["a b c", "a b e f", "c d e f"], "line 1: expected four words"),
        ([""], "no rows"),
    ],
)
def test_an_ambiguous_similarity_file_is_refused(lines, message):
    with pytest.raises(w2v.W2VError, match=message):
        read_word_test(Path(write_lines("ratings.csv", lines)))


def test_a_damaged_similarity_file_gives_rows_or_our_error():
    write_lines("ratings.tsv", [f"{a}\t{b}\t1.5" for a, b in PAIRS * 3])
    assert damaged("ratings.tsv", lambda name: read_word_test(Path(name))) > 0


def test_classifier_scores_are_scikit_learns_and_every_row_counts():
    classifier = w2v.train(*topical(60, length=2), model="multinomial_nb")
    texts, labels = topical(200, seed=1, length=1)
    texts[0] = ""
    report, answers = w2v.evaluate(classifier, texts, labels), classifier.predict(texts)
    assert report["log_loss"] == pytest.approx(
        metrics.log_loss(labels, classifier.predict_proba(texts))
    )
    labels[1] = "unseen"
    report = w2v.evaluate(classifier, texts, labels)
    assert (report["rows"], report["unseen_labels"]) == (200, ["unseen"])
    assert report["accuracy"] == metrics.accuracy_score(labels, answers) < 1
    assert report["macro_f1"] == pytest.approx(metrics.f1_score(labels, answers, average="macro"))
    assert report["confusion"] == metrics.confusion_matrix(labels, answers).tolist()
    precisions = metrics.precision_score(labels, answers, average=None, zero_division=0)
    np.testing.assert_allclose([row["precision"] for row in report["labels"].values()], precisions)


def test_the_f1_of_sets_of_labels_is_scikit_learns():
    (texts, first), (_, second) = topical(200), topical(200, seed=1)
    labels = [{a, b} for a, b in zip(first, second, strict=True)]
    classifier = w2v.train(texts, labels, epochs=2)
    bits = MultiLabelBinarizer().fit(labels).transform
    expected = metrics.f1_score(bits(labels), bits(classifier.predict(texts)), average="micro")
    assert w2v.evaluate(classifier, texts, labels)["micro_f1"] == pytest.approx(expected)


@pytest.mark.parametrize("index", [None, [0, 1], [7, 3]])
@pytest.mark.parametrize("section", [False, True])
def test_a_row_index_is_never_a_rating(index, section):
    questions = [("man", "woman", "king", "queen"), ("boy", "girl", "man", "woman")]
    frame = pd.DataFrame(questions, index, ["word1", "word2", "word3", "target"])
    if section:
        frame.insert(0, "type", "family")
    for header in (True, False):
        frame.to_csv("analogies.csv", index=bool(index), header=header)
        assert read_word_test("analogies.csv") == WordTest(questions, [])
    frame[["word1", "word2"]].to_csv("pairs.csv")
    with pytest.raises(w2v.W2VError):
        read_word_test("pairs.csv")


def test_a_row_with_only_its_index_is_empty():
    lines = [",word1,word2,similarity", "0,tea,coffee,8", "1,,,", "2,cat,dog,9", "3,,,"]
    assert read_word_test(write_lines("ratings.csv", lines)) == WordTest(PAIRS[:2], [8, 9])
