import pytest

from operators import device
from pyacl import api
from single.call import Call


@pytest.fixture(autouse=True)
def _context():
    device.start()
    yield
    api.aclrtSynchronizeDevice()


@pytest.fixture
def call():
    with Call() as made:
        yield made
