"""In an install for serving, a verb that needs more says so."""

import sys

import numpy as np
import pytest

import w2v_torch as w2v
from w2v_torch import evaluation
from w2v_torch.cli.main import main


def test_a_missing_package_is_named_in_one_line(run, monkeypatch):
    w2v.Vectors(["a", "b"], np.eye(2)).save("model.safetensors")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "w2v_torch.evaluation.plots", raising=False)
    monkeypatch.delattr(evaluation, "plots", raising=False)
    [line] = run("plot", "model.safetensors", status=1).splitlines()
    assert "`w2v plot` needs matplotlib" in line


def test_a_missing_part_of_an_installed_package_keeps_its_traceback(monkeypatch):
    monkeypatch.setitem(sys.modules, "w2v_torch.cli.query", None)
    with pytest.raises(ModuleNotFoundError):
        main(["top", "model.safetensors"])
