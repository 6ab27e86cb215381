import os

import pytest

from tests.support import python

PROGRAM = """
import os, signal, torch, w2v_torch as w2v
from tests.support import topical
from tests.teachers import build_teacher
from w2v_torch.config.choices import choices, preset

texts, labels = topical(100)
teacher = build_teacher("teacher")
w2v.train(texts, dim=7, epochs=1, threads=2, device="cpu")
torch.set_num_threads(2)
torch.ones(1_000_000).exp()  # so that OpenMP has surely started its threads
if child := os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
signal.alarm(150)
for model in choices("model"):
    keys = preset("model", model)
    options = {"epochs": 1} if "rates" in keys else {}
    options |= {"teacher": teacher} if "teacher" in keys else {}
    known = labels if keys["family"] == "classifiers" else None
    w2v.train(texts, known, model=model, threads=2, device="cpu", **options)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_every_model_trains_in_a_forked_child():
    done = python("-c", PROGRAM)
    assert done.returncode == 0, done.stderr
