import pytest

from service.store import Store
from tests.service.reports import known


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, durable=False) as store:
        yield store


@pytest.fixture
def morning(store):
    known.fill(store)
    return store
