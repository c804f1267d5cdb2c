import pytest

from operators import device
from pyacl import api


@pytest.fixture(autouse=True)
def _context():
    device.start()
    yield
    api.aclrtSynchronizeDevice()
