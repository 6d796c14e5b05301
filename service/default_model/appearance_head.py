"""Rebuilds the appearance head: `python -m service.default_model.appearance_head PHOTOS`.

The head is a linear discriminant with one prototype for each caption. Captions say where the
prototypes lie. Labelled photographs give the centre, draw each prototype towards its class's mean,
and show in which directions pictures of one class differ, which then count for less. Fitted to the
photographs alone, a head learns their clothes and rooms and fails on other footage.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.progress import track

from capture.evidence.appearance import HEAD_FILE, Floats, embed, picture_network, portrait
from capture.evidence.names import APPEARANCES
from capture.networks.hub import fetch_tensors
from capture.networks.onnx_graph import Graph
from capture.networks.onnx_runtime import OnnxNetwork
from capture.networks.siglip import CAPTION_TOKENS, SIGLIP, build_captions
from capture.site.geometry import unit
from service.default_model.captions import PHRASES, SETTINGS
from service.default_model.photos import Photo, read_photos

_SHARPNESS = 80.0
_PHOTO_PULL = 0.2
_SHRINKAGE = 0.015
"""A direction in which one class's photographs have this variance counts half."""
_END_OF_CAPTION = 1


def caption_embeddings() -> Floats:
    """`[phrases, channels]`"""
    from huggingface_hub import hf_hub_download
    from sentencepiece import SentencePieceProcessor

    graph = Graph(fetch_tensors(replace(SIGLIP, tail=None)))
    build_captions(graph)
    network = OnnxNetwork(graph.serialised())
    vocabulary = hf_hub_download(SIGLIP.repository, "spiece.model", revision=SIGLIP.revision)
    tokenizer = SentencePieceProcessor(vocabulary)
    rows = []
    for phrase in track([phrase for own in PHRASES for phrase in own], "Captions"):
        ids = np.full((len(SETTINGS), CAPTION_TOKENS), _END_OF_CAPTION)
        for row, setting in zip(ids, SETTINGS, strict=True):
            tokens = tokenizer.encode(setting.format(phrase))
            row[: len(tokens)] = tokens
        embeddings = network.run(ids)[0][:, 0]
        rows.append(unit(unit(embeddings.astype(float)).mean(axis=0)))
    return np.array(rows, np.float32)


def photo_embeddings(photos: Sequence[Photo]) -> Floats:
    """`[photographs, channels]`"""
    network = picture_network(None)
    return np.array(
        [embed(network, portrait(x.image(), x.box_px)) for x in track(photos, "Photos")]
    )


def fit_head(captions: Floats, photos: Floats, labels: list[str]) -> dict[str, Floats]:
    """The arrays of an `AppearanceHead`, under which all appearances are equally likely."""
    appearances = np.repeat(np.arange(len(PHRASES)), [len(own) for own in PHRASES])
    classes = np.array([APPEARANCES.index(label) for label in labels])
    means = {one: photos[classes == one].mean(axis=0) for one in np.unique(classes)}
    centre = np.mean(list(means.values()), axis=0)
    pull = np.array([means.get(one, centre) - centre for one in appearances])
    covariance = np.cov((photos - [means[one] for one in classes]).T)
    whitening = np.linalg.inv(np.eye(len(covariance)) + covariance / _SHRINKAGE)
    weights = _SHARPNESS * (captions - captions.mean(axis=0) + _PHOTO_PULL * pull) @ whitening
    biases = -weights @ centre - np.log(np.bincount(appearances))[appearances]
    return {
        "weights": weights.astype(np.float16),
        "biases": biases.astype(np.float32),
        "appearances": appearances,
    }


def build(
    photos: Annotated[Path, typer.Argument(help="The folder that holds labels.csv and crops/.")],
) -> None:
    labelled = read_photos(photos)
    labels = [photo.appearance for photo in labelled]
    head = fit_head(caption_embeddings(), photo_embeddings(labelled), labels)
    np.savez_compressed(HEAD_FILE, allow_pickle=False, **head)


if __name__ == "__main__":
    typer.run(build)
