import pytest

from reeftwin.perception import train_segmenter
from reeftwin.workflows import synthesize


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    return synthesize("cleanup", tmp_path_factory.mktemp("drawn") / "set", images=60, pixels=64)


@pytest.fixture(scope="session")
def model(drawn):
    train_segmenter(drawn, drawn.parent.with_name("model"), steps=220, pixels=64)
    return drawn.parent.with_name("model")
