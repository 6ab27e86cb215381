"""From settings to a `WindowTask`: the corpus, the defaults that follow from it, the module."""

import numpy as np
import torch

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.corpora import read_corpus, with_subsample
from w2v_torch.families.given_vectors import given_vectors
from w2v_torch.families.windows import warm_start
from w2v_torch.families.windows.table_task import TableTask
from w2v_torch.families.windows.task import WindowTask
from w2v_torch.inference.modules import build_for_words
from w2v_torch.inference.word_modules import has_our_tables
from w2v_torch.limits import check_size
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.sampler import default_subsample
from w2v_torch.training.steps.optimizers import choose_gradients

POSITIONAL_SUBSAMPLE = 3e-5  # its windows cost more, and it loses little with fewer of them
SMALL_CORPUS = 5_000_000  # tokens; with more, short n-grams cost much time and add little


def default_epochs(words: int, is_full_softmax: bool) -> int:
    """Five on a large corpus. A smaller one needs more passes to make as many updates."""
    if is_full_softmax:  # it learns more from each word, and pays more for it
        return int(np.clip(2e6 / words, 1, 300))
    return 300 if words < 2_000 else int(np.clip(6 * (2e7 / words) ** 0.31, 5, 60))


def with_defaults(settings: Settings, corpus: Corpus) -> Settings:
    """Fill in the keys that the user left to the corpus."""
    model = settings.model
    if model.name == "positional" and model.subsample is None:
        subsample = default_subsample(corpus, POSITIONAL_SUBSAMPLE)
        settings = settings.where("model", subsample=subsample)
    if model.min_n is None:
        shortest = 3 if corpus.size < SMALL_CORPUS else 5
        settings = settings.where("model", min_n=min(shortest, model.max_n or shortest))
    epochs = settings.trainer.epochs or default_epochs(corpus.size, model.is_full_softmax)
    return with_subsample(settings, corpus).where("trainer", epochs=epochs)


def prepare(settings: Settings, inputs: Inputs, device: torch.device) -> WindowTask:
    start = given_vectors("init", settings.init, settings, inputs)
    if start is not None:
        settings = warm_start.inherit(settings, start)
    corpus = read_corpus(
        settings, inputs, known=start if inputs.earlier is None else inputs.earlier
    )
    settings = with_defaults(settings, corpus)
    model = settings.model

    check_size(len(corpus.words), model.dim, "model.dim")
    module = build_for_words(model.definition, corpus.words, model.to_dict(), settings.seed)
    choose_gradients(module, settings.optimizer)
    if not has_our_tables(module):
        if start is not None or model.vectors != "input":
            raise W2VError(
                f"init= and model.vectors need our input and output tables, and the vectors of "
                f"{type(module).__name__} are what its own `embed` gives"
            )
        return WindowTask(settings, corpus, module, device)
    task = TableTask(settings, corpus, module, device)
    if start is not None:
        warm_start.report_overlap(start, corpus)
        task.start_from(start)
    return task
