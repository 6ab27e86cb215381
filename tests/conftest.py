import gc
import os

# Tests run side by side, and torch's idle threads would spin in each other's way.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

import pytest
import torch

from w2v_torch.cli.main import main

gc.set_threshold(200_000)  # or Python searches torch's objects again and again as Numba compiles

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no CUDA card"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def command(*arguments, status=0):
        capsys.readouterr()
        found = main(arguments)
        output = capsys.readouterr()
        assert found == status, output.err
        return output.err if status else output.out

    return command
