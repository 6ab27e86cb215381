"""A run from its settings to a saved model: read the data, then train or count."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from w2v_torch.config import Settings, preset
from w2v_torch.errors import NotSavedError, W2VError
from w2v_torch.inference.exporting import write_projector
from w2v_torch.inference.language_model import SENTENCE_END, UNKNOWN, LanguageModel
from w2v_torch.inference.saved import Saved, from_checkpoint
from w2v_torch.inference.trained_vectors import Topics
from w2v_torch.inference.vectors import Vectors, read_only
from w2v_torch.models import MODELS
from w2v_torch.reading import datasets, files
from w2v_torch.reading.sources import TABLE_SUFFIXES, is_path
from w2v_torch.storage import runs
from w2v_torch.storage.checkpoint import FILE_NAME, load_checkpoint
from w2v_torch.text.corpus import Corpus, encode_corpus
from w2v_torch.text.sampler import default_subsample
from w2v_torch.training import warm_start
from w2v_torch.training.classifiers import prepare_classifier
from w2v_torch.training.embeddings import EmbeddingTask
from w2v_torch.training.machine import choose_step, machine
from w2v_torch.training.monitor import log_counted
from w2v_torch.training.ranks import Ranks
from w2v_torch.training.task import Task
from w2v_torch.training.trainer import Trainer

log = logging.getLogger(__name__)

PROJECTED_WORDS, PROJECTED_NUMBERS = 10_000, 3_000_000  # at most, in TensorBoard's projector


def start_run(
    settings: Settings,
    data: Any = None,
    labels: Any = None,
    *,
    keep: bool,
    launched: bool = False,
    trial: str = "",
) -> tuple[Any, Path | None]:
    """Return the model and, with `keep`, its new folder. `data` replaces `settings.data`'s."""
    if data is None and not settings.data.path:
        if labels is not None:
            raise W2VError("there are labels but no texts: the data is None")
        settings.data.name = settings.data.name or "sotu"
    with machine(settings, launched) as ranks:
        job = _make_job(settings, data, labels, ranks)
        folder = runs.create_run(settings, trial) if keep and ranks.rank == 0 else None
        return _finish(job, folder), folder


def resume_run(
    folder: Path, data: Any = None, labels: Any = None, *, launched: bool = False
) -> Any:
    checkpoint = load_checkpoint(folder / FILE_NAME) if (folder / FILE_NAME).exists() else None
    if checkpoint and "progress" not in checkpoint.parts:
        log.warning(f"{folder} has already finished")
        return from_checkpoint(checkpoint)
    settings = runs.read_settings(folder)
    if data is None and not settings.data.path and not settings.data.name:
        raise W2VError(f"{folder} was trained on data in memory; give it again to w2v_torch.resume")
    with machine(settings, launched) as ranks:
        job = _make_job(settings, data, labels, ranks, checkpoint and from_checkpoint(checkpoint))
        if checkpoint and isinstance(job, Trainer):
            job.restore(checkpoint)
        if ranks.rank == 0:
            runs.remove_partial_files(folder)
        return _finish(job, folder if ranks.rank == 0 else None)


def _make_job(
    settings: Settings, data: Any, labels: Any, ranks: Ranks, earlier: Any = None
) -> Trainer | Saved:
    task = prepare(settings, data, labels, ranks.device, earlier)
    return Trainer(task, choose_step(task, ranks), ranks) if isinstance(task, Task) else task


def _finish(job: Trainer | Saved, folder: Path | None) -> Saved:
    result = job.run(folder) if isinstance(job, Trainer) else job
    if folder and result is job:
        try:
            result.save(folder)
        except W2VError as error:
            raise NotSavedError.of(result, error) from None
        log_counted(result, folder)
    if folder and isinstance(result, Vectors) and isinstance(result.vectors, np.ndarray):
        shown = min(PROJECTED_WORDS, PROJECTED_NUMBERS // result.dim)
        try:
            write_projector(result.words[:shown], result.vectors[:shown], folder)
        except W2VError as error:
            log.warning(f"the model is saved, but not for TensorBoard's projector: {error}")
    return result


def prepare(
    settings: Settings, data: Any, labels: Any, device: torch.device, earlier: Any = None
) -> Task | Saved:
    """Read the data. A counting model is then fitted at once; any other becomes a task."""
    model = settings.model
    if model.kind == "classifier":
        return prepare_classifier(settings, data, labels, device, earlier)
    if labels is not None:
        raise W2VError(f"model={model.name} takes no labels; try model='softmax_regression'")
    start = warm_start.read_start(settings, settings.init) if settings.init else None
    corpus = _read_corpus(settings, data, start, earlier or start)
    if model.rates:
        return EmbeddingTask(settings, corpus, device, start)
    arrays, described = MODELS[model.name](corpus, settings), settings.to_dict()
    if model.kind == "language_model":
        return LanguageModel([*corpus.words, SENTENCE_END], corpus.tokenizer, arrays, described)
    vectors = arrays.pop("vectors")
    kind = Topics if arrays else Vectors
    return kind(
        corpus.words, read_only(vectors), corpus.counts, corpus.tokenizer, None, arrays, described
    )


def _read_corpus(
    settings: Settings, data: Any, start: Vectors | None, known: Vectors | None
) -> Corpus:
    model = settings.model
    if data is None:
        data = settings.data.path or datasets.corpus_source(settings.data.name or "sotu")
    corpus = encode_corpus(
        data,
        settings.data,
        settings.threads,
        tokenizer=warm_start.tokenizer_after(known, settings.data),
        known=known.words if known else (),
        unknown=UNKNOWN if model.kind == "language_model" else None,
    )
    is_prose = is_path(data) and files.suffix(files.find_files(data)[0]) not in TABLE_SUFFIXES
    corpus.tally.report(
        "with no word that was kept", aloud=not is_prose
    )  # in which blank lines are no loss
    log.info(f"the vocabulary has {len(corpus.words):,} words")
    if start:
        warm_start.report_overlap(start, corpus)
    if "window" in preset("model", model.name):
        corpus.require_pairs()
    if model.subsample is None:
        model.subsample = default_subsample(corpus)
    return corpus
