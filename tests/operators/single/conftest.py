import pytest

from operators.single.call import Call


@pytest.fixture
def call():
    with Call() as made:
        yield made
