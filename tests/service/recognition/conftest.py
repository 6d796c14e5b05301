import pytest

from harness.gestures import shift
from service.recognition.training import TrainingOptions, train


@pytest.fixture(scope="session")
def crew():
    return [shift(seed) for seed in range(4)]


@pytest.fixture(scope="session")
def model(crew):
    return train(crew, TrainingOptions(effort=0.4))
