"""Windows, as far as it can be simulated."""

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import ENVIRONMENT, python
from w2v_torch.errors import Interrupted


def test_redirected_output_is_utf8_whatever_the_code_page():
    w2v.Vectors(["a", "日本é"], np.eye(2)).save("model.safetensors")
    command = ["-m", "w2v_torch", "neighbors", "model.safetensors"]
    options = {"env": ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"}, "encoding": "utf-8"}
    assert "日本é" in python(*command, "a", **options).stdout
    assert "東京é" in python(*command, "東京é", **options).stderr


@pytest.mark.parametrize(
    ("platform", "folder", "typed"),
    [
        ("win32", r"C:\runs\one", r"C:\runs\one"),
        ("win32", r"my runs\R&D's", '"my runs\\R&D\'s"'),
        ("linux", "my runs", "'my runs'"),
    ],
)
def test_a_printed_command_is_quoted_for_its_shell(platform, folder, typed, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("sys.platform", platform)
        message = str(Interrupted(2, 0.5, folder))
    assert message.endswith(f"w2v resume {typed}")
