"""Small synthetic data with a structure that a model must find, and ways to run the program."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from w2v_torch.config import DataSettings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.settings import from_keywords
from w2v_torch.reading.examples import read_examples
from w2v_torch.text.corpus import encode_corpus
from w2v_torch.training.monitor import Monitor

ROOT = Path(__file__).parent.parent
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--master-addr=127.0.0.1",
    f"--master-port={20_000 + os.getpid() % 10_000}",
]
LECTURE = [
    "make america great again",
    "make america great",
    "america is great",
    "great banana split",
    "eat banana daily",
    "great job again",
]
_rng = np.random.default_rng(0)
TOPICS = [
    ["".join(_rng.choice(list("bcdfgklmnprstvaeiou"), 6)) for _ in range(10)] for _ in range(6)
]


def topical(lines=600, seed=0, length=10):
    """Texts that each draw on one topic's words, and their topics."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(len(TOPICS), size=lines)
    return [" ".join(rng.choice(TOPICS[t], length)) for t in topics], [f"t{t}" for t in topics]


def purity(vectors):
    """The share of each word's five nearest neighbours that are of its own topic."""
    near = [(topic, vectors.most_similar(word, k=5)) for topic in TOPICS for word in topic]
    return np.mean([other in topic for topic, ranking in near for other, _ in ranking])


def encode(source, **settings):
    return encode_corpus(source, DataSettings(**settings), threads=2)


def read(source, **settings):
    """Each row's text, then its labels."""
    examples = read_examples(source, None, DataSettings(**settings))
    rows = zip(examples.texts.first, examples.labels, strict=True)
    return [[text, *labels] for text, labels in rows]


def make_task(data, labels=None, device="cpu", weights=None, **keywords):
    settings = from_keywords(keywords)
    inputs = Inputs(data, labels, weights=weights)
    task = settings.model.prepare(settings, inputs, torch.device(device))
    task.module.to(device)
    return task


def write_lines(name, lines):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return str(name)


def python(*arguments, **options):
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": 200} | options
    return subprocess.run([sys.executable, *arguments], **options)


@contextmanager
def stop_at(share):
    """Press Ctrl-C once that much of the training is done, and expect the run to stop."""
    update = Monitor.update

    def interrupting(monitor, position, *figures):
        update(monitor, position, *figures)
        if position >= share * monitor.total:
            signal.raise_signal(signal.SIGINT)

    with mock.patch.object(Monitor, "update", interrupting), pytest.raises(KeyboardInterrupt):
        yield


def damaged(name, read, trials=120):
    """Read seeded corruptions of a file, where only our error may be raised. Count the refusals."""
    rng, whole, refused = np.random.default_rng(0), Path(name).read_bytes(), 0
    for trial in range(trials):
        data, at = bytearray(whole), rng.integers(min(len(whole), 120 if trial % 2 else len(whole)))
        if trial % 3 == 0:
            del data[at:]
        elif trial % 3 == 1:
            data[at] ^= 1 << rng.integers(8)
        else:
            data[at : at + rng.integers(6)] = rng.bytes(4)
        Path(name).write_bytes(data)
        try:
            read(name)
        except W2VError:
            refused += 1
    return refused
