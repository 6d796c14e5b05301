import pytest

from harness.gestures import shift
from service.default_model import DEFAULT_MODEL
from service.recognition.model import load_model
from service.recognition.training import TrainingOptions, train


@pytest.fixture(scope="session")
def crew():
    return [shift(seed) for seed in range(4)]


@pytest.fixture(scope="session")
def model(crew):
    return train(crew, TrainingOptions(effort=0.25, pretrained=load_model(DEFAULT_MODEL)))
