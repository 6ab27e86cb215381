"""In an install for serving, a verb that needs more says so."""

import sys

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import python
from w2v_torch.cli.main import main


def test_a_missing_package_is_named_in_one_line():
    w2v.Vectors(["a", "b"], np.eye(2)).save("model.safetensors")
    program = """
import sys
from w2v_torch.cli.main import main
sys.modules["matplotlib"] = None
sys.exit(main(["plot", "model.safetensors"]))
"""
    done = python("-c", program)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "`w2v plot` needs matplotlib" in line


def test_a_missing_part_of_an_installed_package_keeps_its_traceback(monkeypatch):
    monkeypatch.setitem(sys.modules, "w2v_torch.cli.query", None)
    with pytest.raises(ModuleNotFoundError):
        main(["top", "model.safetensors"])
