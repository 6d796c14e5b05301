"""The sizes of the classic methods."""

import pytest

from capture.errors import InputError
from harness.gestures import shift
from service.recognition.model import load_model, save_model
from service.recognition.recognizer import recognize
from service.recognition.training import TrainingOptions, train


@pytest.mark.parametrize(
    ("method", "states", "codebook"),
    [("discrete", 3, 9), ("gaussian", 1, None), ("bag-of-poses", None, 40)],
)
def test_a_model_has_the_sizes_asked_for(method, states, codebook, tmp_path):
    work, options = shift(0), TrainingOptions(method, effort=0.05, states=states, codebook=codebook)
    save_model(tmp_path / "model.npz", train([work], options))
    model = load_model(tmp_path / "model.npz")
    assert model.hmm.chains[0].n_states == (states or 1)
    if method == "discrete":
        assert len(model.emitter.quantizer.centres) == codebook
    if method == "bag-of-poses":
        assert model.emitter.codebook.shape[1] == codebook
    assert {span.activity for span in recognize(model, work.track)} >= set(model.activities)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [({"states": 3}, "--states needs --method"), ({"method": "discrete", "codebook": 1}, "from 2")],
)
def test_a_size_that_cannot_apply_is_refused(sizes, message):
    with pytest.raises(InputError, match=message):
        TrainingOptions(**sizes)
