import pytest

from service.recognition.training import TrainingOptions, train
from tests.gestures import shift


@pytest.fixture(scope="session")
def crew():
    return [shift(seed) for seed in range(4)]


@pytest.fixture(scope="session")
def model(crew):
    return train(crew, TrainingOptions(effort=0.4))
