"""From settings to a task: over the counts where they give the loss, and else over the windows."""

import numpy as np
import torch

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.corpora import read_corpus, with_subsample
from w2v_torch.families.full_softmax.task import CountTask
from w2v_torch.families.given_vectors import given_vectors
from w2v_torch.families.windows import preparing, warm_start
from w2v_torch.families.windows.task import WindowTask
from w2v_torch.inference.modules import build_for_words
from w2v_torch.limits import check_size
from w2v_torch.models import SkipGramSoftmax
from w2v_torch.text.corpus import Corpus
from w2v_torch.training.steps.optimizers import DECOUPLED, choose_gradients

TOY_WORDS = 10_000  # a smaller corpus is there to be fitted exactly
WEIGHT_DECAY = 0.02
WINDOW_ADAM_RATE = 0.01  # window by window, a word takes far more steps


def default_epochs(corpus: Corpus) -> int:
    """An epoch costs the square of the vocabulary, and a larger one makes more steps of it."""
    if corpus.size < TOY_WORDS:
        return 300
    return int(np.clip(600 / len(corpus.words) ** 0.5, 3, 30))


def prepare(settings: Settings, inputs: Inputs, device: torch.device) -> WindowTask:
    if not _is_from_counts(settings, inputs):
        return preparing.prepare(_for_windows(settings), inputs, device)
    start = given_vectors("init", settings.init, settings, inputs)
    if start is not None:
        settings = warm_start.inherit(settings, start)
    known = start if inputs.earlier is None else inputs.earlier
    corpus = read_corpus(settings, inputs, known=known)
    settings = _for_counts(with_subsample(settings, corpus), corpus)

    model = settings.model
    check_size(len(corpus.words), model.dim, "model.dim")
    module = build_for_words(model.definition, corpus.words, model.to_dict(), settings.seed)
    choose_gradients(module, settings.optimizer)
    task = CountTask(settings, corpus, module, device)
    if start is not None:
        warm_start.report_overlap(start, corpus)
        task.start_from(start)
    return task


def _is_from_counts(settings: Settings, inputs: Inputs) -> bool:
    if inputs.earlier is not None:  # a run of format version 1 has no such key, and read windows
        return bool(inputs.earlier.model_keys.get("from_counts"))
    model = settings.model
    has_our_loss = all(
        getattr(model.definition, method) is getattr(SkipGramSoftmax, method)
        for method in ("forward", "embed")
    )
    for name in ("from_counts", "frequency_bias"):
        if getattr(model, name) and not has_our_loss:
            raise W2VError(
                f"model.{name}=true does not apply to {model.definition.__name__}, "
                "which has its own `forward` or `embed`"
            )
    return has_our_loss and model.from_counts is not False


def _for_windows(settings: Settings) -> Settings:
    optimizer = settings.optimizer
    if "adam" in str(optimizer.name).lower() and "optimizer.lr" not in settings.given:
        settings = settings.where("optimizer", lr=min(optimizer.lr or 0.0, WINDOW_ADAM_RATE))
    settings = settings.where("optimizer", weight_decay=optimizer.weight_decay or 0.0)
    return settings.where("model", from_counts=False, frequency_bias=False)


def _for_counts(settings: Settings, corpus: Corpus) -> Settings:
    if settings.optimizer.weight_decay is None:
        is_penalized = corpus.size >= TOY_WORDS and settings.optimizer.name not in DECOUPLED
        settings = settings.where("optimizer", weight_decay=WEIGHT_DECAY if is_penalized else 0.0)
    settings = settings.where("trainer", epochs=settings.trainer.epochs or default_epochs(corpus))
    has_bias = settings.model.frequency_bias is not False
    return settings.where("model", from_counts=True, frequency_bias=has_bias)
