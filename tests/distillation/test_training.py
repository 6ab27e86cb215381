import logging
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import w2v_torch as w2v
from tests.support import DEVICES, purity, topical, write_lines
from w2v_torch.config import DataSettings
from w2v_torch.config.choices import preset
from w2v_torch.errors import Interrupted
from w2v_torch.families.distillation import spans as sampling
from w2v_torch.families.distillation import teacher as teaching
from w2v_torch.families.distillation.rows import starting_rows, token_shares
from w2v_torch.inference.similarity import unit
from w2v_torch.models import TokenTable
from w2v_torch.text.ragged import Ragged

TEXTS = topical(300)[0]


def test_the_loss_is_one_less_the_cosine_of_the_sum_and_the_teacher():
    rows, wanted = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
    module = TokenTable(5, 3)
    module.start_from(torch.tensor(rows))
    sums = np.array([rows[4] + rows[1] + rows[4], rows[0]])
    loss = module(torch.tensor([4, 1, 4, 0]), torch.tensor([0, 3]), torch.tensor(wanted[:2]))
    assert loss.item() == pytest.approx(1 - (unit(sums) * unit(wanted[:2])).sum(1).mean())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", preset("model", "distilled")["rates"])
def test_the_table_learns_to_give_the_teachers_vectors_of_new_texts(keys, optimizer, device):
    keys = keys | {"optimizer": optimizer, "device": device, "epochs": 30}
    new = topical(50, seed=1)[0]
    wanted = unit(w2v.Encoder(keys["teacher"]).embed(new))
    untrained = w2v.train(TEXTS, **keys | {"lr": 0, "epochs": 1})
    trained = w2v.train(TEXTS, **keys)
    before, after = (1 - (one.embed(new) * wanted).sum(1).mean() for one in (untrained, trained))
    assert after < min(0.03, before / 3)
    assert purity(trained) > 0.9


def test_a_run_logs_its_held_out_loss_and_keeps_nothing_of_the_text(run, teacher):
    write_lines("texts.txt", [*TEXTS, "zofia kowalczyk"])
    output = run(
        "train", "model=distilled", "data.path=texts.txt", f"model.teacher={teacher}",
        "trainer.epochs=10", "out=run",
    )  # fmt: skip
    assert "saved: run" in output
    losses = [event.value for event in EventAccumulator("run").Reload().Scalars("loss/held_out")]
    assert len(losses) >= 15 and losses[-1] < losses[0]
    assert all(path.is_file() for path in Path("run").iterdir())
    for path in Path("run").iterdir():
        assert b"zofia" not in path.read_bytes() and TEXTS[0].encode() not in path.read_bytes()


@pytest.fixture
def asked(monkeypatch):
    """How many texts the teacher reads in each call."""
    sizes, embed_ids = [], w2v.Encoder.embed_ids

    def counted(self, texts, on_batch=None):
        if on_batch:
            sizes.append(len(texts))
        return embed_ids(self, texts, on_batch)

    monkeypatch.setattr(w2v.Encoder, "embed_ids", counted)
    return sizes


def test_a_resumed_run_is_the_unbroken_one_and_asks_the_teacher_nothing(keys, table, asked):
    w2v.train(TEXTS, out="run", callback=lambda seen: seen["progress"] > 0.4, **keys)
    asked.clear()
    with pytest.raises(w2v.W2VError, match="data has changed"):
        w2v.resume("run", TEXTS[1:])
    np.testing.assert_array_equal(w2v.resume("run", TEXTS).vectors, table.vectors)
    assert asked == [] and not Path("run", teaching.KEPT_IN).exists()


def test_an_interrupted_pass_goes_on_and_a_damaged_part_is_read_again(keys, asked, monkeypatch):
    monkeypatch.setattr(teaching, "PART", 100)
    whole, save = w2v.train(TEXTS, **keys), teaching._save_part

    def save_two(path, *rest):
        if path.stem == "2":
            raise KeyboardInterrupt
        save(path, *rest)

    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="w2v resume run"):
        patch.setattr(teaching, "_save_part", save_two)
        w2v.train(TEXTS, out="run", **keys)
    Path("run", teaching.KEPT_IN, "0.safetensors").write_bytes(b"cut")
    asked.clear()
    np.testing.assert_array_equal(w2v.resume("run", TEXTS).vectors, whole.vectors)
    assert asked == [100, 100, 70]


def test_the_bound_holds_and_is_said_and_empty_rows_are_counted(keys, caplog):
    with caplog.at_level(logging.WARNING):
        w2v.train([*TEXTS, "", "???"], teacher_tokens=500, **keys)
    assert "reads 500 of the 3,000 tokens, sampled evenly" in caplog.text
    assert "read 302 rows" in caplog.text and "dropped 2 rows" in caplog.text


def test_the_sample_is_even_however_the_text_arrives():
    reservoir, rng = sampling.Reservoir(4_000), np.random.default_rng(0)
    for ids in np.split(np.arange(40_000), [100, 200, 30_000, 31_000]):
        reservoir.add(Ragged.from_lengths(np.ones(len(ids), int), ids), rng)
    reservoir.shrink()
    in_tenths = np.bincount(reservoir.spans.values // 4_000)
    assert in_tenths.sum() == 4_000 and np.abs(in_tenths - 400).max() < 70


def test_short_rows_stay_whole_and_no_span_crosses_rows_or_loses_a_token():
    lengths = np.array([0, 1, 32, 33, 500, 0, 7, 90])
    rows = Ragged.from_lengths(lengths, np.arange(len(lengths)).repeat(lengths))
    spans = sampling.cut(rows, np.random.default_rng(0))
    pieces = np.split(spans.values, spans.offsets[1:-1])
    assert all(len(set(piece)) == 1 for piece in pieces)
    assert spans.lengths.sum() == lengths.sum() and spans.lengths.max() < 36
    assert [len(piece) for piece in pieces if piece[0] in (1, 2, 6)] == [1, 32, 7]


def test_a_corpus_of_one_line_is_read_in_parts_and_is_one_row(table, monkeypatch):
    monkeypatch.setattr("w2v_torch.reading.files.BLOCK", 1_000)
    monkeypatch.setattr("w2v_torch.reading.text_files._TOP", 1_000)
    monkeypatch.setattr(sampling, "BLOCK", 1_000)
    Path("line.txt").write_text(" ".join(TEXTS))
    batches = list(sampling.read_texts("line.txt", DataSettings()))
    assert max(len(row) for batch in batches for row in batch.rows) < 3_000
    sample = sampling.sample_spans(batches, table.token_ids, 10_000, 0)
    assert (sample.rows, sample.empty_rows) == (1, 0)
    np.testing.assert_array_equal(sample.counts, table.counts)


def test_tokens_that_the_teacher_did_not_read_are_predicted_from_its_inputs():
    rng = np.random.default_rng(0)
    inputs = unit(rng.normal(size=(400, 8)))
    alone, read = inputs @ rng.normal(size=(8, 6)), np.arange(300)
    rows = starting_rows(read, alone[read], inputs, np.full(400, 1 / 400))
    np.testing.assert_allclose(unit(rows), unit(alone - alone[read].mean(0)), atol=0.02)


def test_common_words_and_punctuation_count_as_common_even_where_the_text_lacks_them():
    tokens = ["[PAD]", "?", "what", *(f"▁{a}{b}" for a in "abcdefghij" for b in "klmnopqrst")]
    shares = token_shares(tokens, np.eye(len(tokens))[50])
    assert min(shares[1], shares[2]) > 10 * shares[-1] and shares.argmax() == 50


def test_long_rows_are_whitened_so_that_documents_differ_more(keys, table):
    documents = topical(30, length=200)[0]
    whitened, plain = (w2v.train(documents, whiten=one, **keys) for one in (None, False))
    assert whitened.model_keys["whiten"] and not table.model_keys["whiten"]
    alike = [(one.embed(documents) @ one.embed(documents).T).mean() for one in (whitened, plain)]
    assert alike[0] < alike[1]


class Scaled(TokenTable):
    def __init__(self, vocabulary_size, dim, scale=1.0):
        super().__init__(vocabulary_size, dim)
        self.scale = torch.nn.Parameter(torch.full((dim,), scale))

    def embed(self, ids):
        return self.rows(ids) * self.scale


def test_a_module_of_ones_own_trains_and_its_table_loads_without_it(keys):
    trained = w2v.train(TEXTS, out="run", scale=2.0, **keys | {"model": Scaled})
    np.testing.assert_array_equal(w2v.load("run").embed(TEXTS), trained.embed(TEXTS))
    module = w2v.load("run", module=Scaled).module
    np.testing.assert_array_equal(module.embed(torch.arange(70)).detach(), trained.vectors)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_count": 3}, "data.min_count=3 does not apply"),
        ({"tokenizer": "items"}, "does not apply"),
        ({"dim": 8}, "model.dim does not apply"),
        ({"labels": ["a"]}, "takes no labels"),
        ({"teacher": "."}, "cannot load the encoder"),
    ],
)
def test_bad_settings_are_refused_before_the_data_is_read(keys, options, message):
    unread = iter(TEXTS)
    with pytest.raises(w2v.W2VError, match=message):
        w2v.train(unread, out="run", **keys | options)
    assert next(unread) == TEXTS[0] and not Path("run").exists()


def test_a_missing_extra_is_one_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert '".[contextual]"' in run("train", "model=distilled", "data=toy", status=1)


def test_one_row_trains_and_no_known_token_is_refused(keys):
    assert w2v.train(["river bank"], **keys).embed("river").any()
    with pytest.raises(w2v.W2VError, match="none of the 2 rows"):
        w2v.train(["???", ""], **keys)


def test_a_classifier_keeps_the_table_with_its_tokenizer(table):
    trained = w2v.train(*topical(60), embeddings=table, word_ngrams=0, max_n=0, out="run")
    kept = w2v.load("run").featurizer.embedders["embeddings"]
    np.testing.assert_array_equal(kept.embed(["Rivers."]), table.embed(["Rivers."]))
    assert w2v.evaluate(trained, *topical(50, seed=1))["accuracy"] == 1
