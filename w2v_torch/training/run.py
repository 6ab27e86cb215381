"""A run from its settings to a saved model: read the data, then train or count."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from w2v_torch.config import Settings, preset
from w2v_torch.data import datasets, files
from w2v_torch.data.corpus import Corpus, encode_corpus
from w2v_torch.data.sampler import default_subsample
from w2v_torch.data.sources import is_path
from w2v_torch.data.tables import TABLE_SUFFIXES
from w2v_torch.data.threads import one_blas_thread
from w2v_torch.errors import W2VError
from w2v_torch.inference.exchange import write_projector
from w2v_torch.inference.language_model import SENTENCE_END, UNKNOWN, LanguageModel
from w2v_torch.inference.loading import from_checkpoint
from w2v_torch.inference.saved import Saved
from w2v_torch.inference.vectors import Vectors
from w2v_torch.models import MODELS
from w2v_torch.storage import runs
from w2v_torch.storage.checkpoint import FILE_NAME, load_checkpoint
from w2v_torch.training import warm_start
from w2v_torch.training.autograd import AutogradStep
from w2v_torch.training.classifiers import prepare_classifier
from w2v_torch.training.embeddings import EmbeddingTask
from w2v_torch.training.lbfgs import LbfgsStep
from w2v_torch.training.monitor import log_counted
from w2v_torch.training.ranks import Ranks
from w2v_torch.training.task import Step, Task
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
        settings.data.name = settings.data.name or "sotu"
    with _machine(settings, launched) as ranks:
        job = prepare(settings, data, labels, ranks.device)
        trainer = Trainer(job, choose_step(job, ranks), ranks) if isinstance(job, Task) else None
        folder = runs.create_run(settings, trial) if keep and ranks.rank == 0 else None
        return _finish(trainer or job, folder), folder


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
    with _machine(settings, launched) as ranks:
        job: Any = prepare(settings, data, labels, ranks.device)
        if isinstance(job, Task):
            job = Trainer(job, choose_step(job, ranks), ranks)
            if checkpoint:
                job.restore(checkpoint)
        if ranks.rank == 0:
            runs.remove_partial_files(folder)
        return _finish(job, folder if ranks.rank == 0 else None)


def _finish(job: Any, folder: Path | None) -> Saved:
    result: Saved = job.run(folder) if isinstance(job, Trainer) else job
    if folder and result is job:
        result.save(folder)
        log_counted(result, folder)
    is_dense = isinstance(result, Vectors) and isinstance(result.vectors, np.ndarray)
    if folder and is_dense:
        _project(result, folder)
    return result


def _project(vectors: Any, folder: Path) -> None:
    shown = min(PROJECTED_WORDS, PROJECTED_NUMBERS // vectors.dim)
    write_projector(vectors.words[:shown], vectors.vectors[:shown], folder)


def prepare(settings: Settings, data: Any, labels: Any, device: torch.device) -> Task | Saved:
    """Read the data. A counting model is then fitted at once; any other becomes a task."""
    model = settings.model
    if model.kind == "classifier":
        return prepare_classifier(settings, data, labels, device)
    if labels is not None:
        raise W2VError(f"model={model.name} takes no labels; try model='softmax_regression'")
    start = warm_start.read_start(settings, settings.init) if settings.init else None
    corpus = _read_corpus(settings, data, start)
    if model.rates:
        return EmbeddingTask(settings, corpus, device, start)
    arrays, described = MODELS[model.name](corpus, settings), settings.to_dict()
    if model.kind == "language_model":
        return LanguageModel([*corpus.words, SENTENCE_END], corpus.tokenizer, arrays, described)
    vectors = arrays.pop("vectors")
    return Vectors(corpus.words, vectors, corpus.counts, corpus.tokenizer, None, arrays, described)


def _read_corpus(settings: Settings, data: Any, start: Vectors | None) -> Corpus:
    model = settings.model
    if data is None:
        data = settings.data.path or datasets.corpus_source(settings.data.name or "sotu")
    corpus = encode_corpus(
        data,
        settings.data,
        settings.threads,
        phrases=start.tokenizer.phrases if start else (),
        known=start.words if start else (),
        unknown=UNKNOWN if model.kind == "language_model" else None,
    )
    is_prose = is_path(data) and files.suffix(files.find_files(data)[0]) not in TABLE_SUFFIXES
    corpus.tally.report(aloud=not is_prose)  # in which blank lines are no loss
    log.info(f"the vocabulary has {len(corpus.words):,} words")
    if start:
        warm_start.report_overlap(start, corpus)
    if "window" in preset("model", model.name):
        corpus.require_pairs()
    if model.subsample is None:
        model.subsample = default_subsample(corpus)
    return corpus


def choose_step(task: Task, ranks: Ranks) -> Step:
    backend, optimizer = task.settings.trainer.backend, task.settings.optimizer.name
    if optimizer == "lbfgs" and ranks.size > 1:
        raise W2VError("optimizer=lbfgs runs in one process; choose another under torchrun")
    step: Step | None = None
    if backend != "autograd":
        try:
            if optimizer != "sgd":
                raise W2VError(f"the fused kernels do plain SGD, not optimizer={optimizer}")
            step = task.fused_step()
        except W2VError as error:
            if backend == "fused":
                raise W2VError(f"trainer.backend=fused: {error}") from None
    step = step or (LbfgsStep if optimizer == "lbfgs" else AutogradStep)(task)
    threads = step.threads if step.name == "fused" else task.settings.threads
    where = (
        f"{threads} CPU thread{'s' * (threads > 1)}" if task.device.type == "cpu" else task.device
    )
    shared = f" in each of {ranks.size} processes" * (ranks.size > 1)
    log.info(
        f"training {task.settings.model.name} for {task.epochs} epochs with {optimizer}, "
        f"{step.name} backend, on {where}{shared}"
    )
    return step


@contextmanager
def _machine(settings: Settings, launched: bool) -> Iterator[Ranks]:
    """Choose the device, meet the other ranks, and hold the libraries to `trainer.threads`."""
    wanted, model = settings.trainer.device, settings.model
    if wanted == "cuda" and not torch.cuda.is_available():
        raise W2VError("trainer.device=cuda, but torch sees no GPU; use trainer.device=cpu")
    needs_cpu = not model.rates or (
        model.kind == "classifier" and settings.trainer.backend == "fused"
    )
    device = torch.device("cpu")
    if wanted == "cuda" or (wanted == "auto" and not needs_cpu and torch.cuda.is_available()):
        index = int(os.environ.get("LOCAL_RANK", 0)) if launched else torch.cuda.current_device()
        if index >= torch.cuda.device_count():
            raise W2VError(
                f"rank {index} has no GPU of its own; start fewer, or use trainer.device=cpu"
            )
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
    earlier = torch.get_num_threads()
    torch.set_num_threads(settings.threads)
    try:
        with torch.enable_grad(), one_blas_thread():
            yield Ranks.join(device) if launched else Ranks(device)
    except torch.OutOfMemoryError:
        raise W2VError(
            "the GPU is out of memory; lower model.dim, or use trainer.device=cpu"
        ) from None
    finally:
        torch.set_num_threads(earlier)
