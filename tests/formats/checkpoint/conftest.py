import shutil

import pytest

from tests.checking import unchecked
from tests.support.checkpoints import write_checkpoint


@pytest.fixture(autouse=True)
def _without_checking_rewrites():
    """transformers judges the whole result, and checking each rewrite takes ten times as long."""
    with unchecked():
        yield


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """Tests must not change it."""
    return write_checkpoint(tmp_path_factory.mktemp("llama"), tie_word_embeddings=True)


@pytest.fixture
def folder(llama, tmp_path):
    return shutil.copytree(llama, tmp_path / "checkpoint")
