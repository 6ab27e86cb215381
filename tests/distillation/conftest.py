import pytest

import w2v_torch as w2v
from tests.support import topical
from tests.teachers import build_teacher


@pytest.fixture(scope="session")
def teacher(tmp_path_factory):
    return build_teacher(tmp_path_factory.mktemp("teacher"))


@pytest.fixture(scope="session")
def keys(teacher):
    return {"model": "distilled", "teacher": teacher, "epochs": 4, "threads": 1, "device": "cpu"}


@pytest.fixture(scope="session")
def table(keys):
    return w2v.train(topical(300)[0], **keys)
