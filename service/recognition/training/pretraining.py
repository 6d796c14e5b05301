"""Starts a new network from one that has already learned how people move."""

from dataclasses import replace

import numpy as np

from service.recognition.ensemble import Ensemble
from service.recognition.inputs import InputSpace
from service.recognition.model import Model
from service.recognition.network import TemporalNetwork


def pretrained_body(model: Model, inputs: InputSpace) -> TemporalNetwork:
    """Return the model's network, changed to read `inputs` as it read its own.

    It gives no weight to evidence that it never had, and takes what `inputs` lack as missing.
    """
    assert isinstance(model.emitter, Ensemble)
    network, own = model.emitter.members[0], model.inputs
    old_names, new_names = ([*x.columns.tolist(), *x.evidence_names] for x in (own, inputs))
    entry = np.zeros((inputs.width + 1, network.channels), np.float32)
    entry[-1] = network.entry[-1]
    for old, name in enumerate(old_names):
        new = new_names.index(name) if name in new_names else None
        if new is not None:
            weights = network.entry[old] / own.spread[old]
            entry[new] = weights * inputs.spread[new]
            entry[-1] += weights * (inputs.mean[new] - own.mean[old])
        if name in own.evidence_names:
            flag = -1 if new is None else new + len(inputs.evidence_names)
            entry[flag] += network.entry[old + len(own.evidence_names)]
    return replace(network, entry=entry)
