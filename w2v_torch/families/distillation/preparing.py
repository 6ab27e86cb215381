"""From settings to a task: load the teacher, then sample the text, and say what was taken."""

import logging

import torch

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.distillation.spans import Sample, distinct, read_texts, sample_spans
from w2v_torch.families.distillation.task import DistillationTask
from w2v_torch.families.distillation.teacher import Teacher
from w2v_torch.hardware import usable_memory
from w2v_torch.reading import datasets, files
from w2v_torch.reading.sources import TABLE_SUFFIXES, is_path

log = logging.getLogger(__name__)

EPOCHS = 6
MIN_STEPS = 100  # so that a few rows are learned too
LONG_ROWS = 128  # tokens, on average


def prepare(settings: Settings, inputs: Inputs, device: torch.device) -> DistillationTask:
    model, data, source = settings.model, settings.data, inputs.data
    if inputs.labels is not None:
        raise W2VError(f"model={model.name} takes no labels; train a classifier on it afterwards")
    teacher = Teacher(model.teacher, device)
    if source is None:
        source = data.path or datasets.corpus_source(str(data.name))
    texts = read_texts(source, data)
    sample = sample_spans(texts, teacher.token_ids, model.teacher_tokens, settings.seed)
    is_prose = is_path(source) and files.suffix(files.find_files(source)[0]) not in TABLE_SUFFIXES
    _report(sample, model.teacher_tokens, warn=not is_prose)  # or blank lines would warn

    spans = distinct(sample.spans)
    size = len(spans.lengths)
    log.info(f"{size:,} distinct spans, without {len(sample.spans.lengths) - size:,} repeats")
    if 2 * size * teacher.dim > usable_memory() // 2:
        raise W2VError(
            f"the teacher's vectors of {size:,} spans would take over half the memory; "
            "lower model.teacher_tokens"
        )
    batches = -(-size // (settings.trainer.batch_size or DistillationTask.minibatch))
    epochs = settings.trainer.epochs or max(EPOCHS, MIN_STEPS // batches)
    settings = settings.where("model", teacher=teacher.encoder.name).where("trainer", epochs=epochs)
    if model.whiten is None:
        are_long = bool(sample.counts.sum() > LONG_ROWS * max(sample.rows - sample.empty_rows, 1))
        settings = settings.where("model", whiten=are_long)
        if are_long:
            log.info("the rows are long, so the table is whitened for search; see model.whiten")
    return DistillationTask(settings, teacher, spans, sample.counts)


def _report(sample: Sample, bound: int, warn: bool) -> None:
    total, taken = int(sample.counts.sum()), len(sample.spans.values)
    if not total:
        raise W2VError(f"none of the {sample.rows:,} rows has a token that the teacher knows")
    log.log(
        logging.WARNING if sample.empty_rows and warn else logging.INFO,
        f"read {sample.rows:,} rows and {total:,} tokens; "
        f"dropped {sample.empty_rows:,} rows with no token that the teacher knows",
    )
    if taken < total:
        log.warning(
            f"the teacher reads {taken:,} of the {total:,} tokens, sampled evenly from all the "
            f"text; raise model.teacher_tokens={bound} for more"
        )
