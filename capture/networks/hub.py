"""Networks whose weights come from the Hugging Face hub and are built into ONNX graphs here."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from capture.errors import InputError
from capture.networks import cache
from capture.networks.cache import has_sha256, is_intact
from capture.networks.graph_file import write_graph
from capture.networks.onnx_graph import Graph
from capture.networks.weights import OFFLINE_REMEDY, named_weights


@dataclass(frozen=True, slots=True)
class HubNetwork:
    repository: str
    revision: str
    """The commit on the hub, so that a later change there breaks nothing here."""
    sha256: str
    """Of that commit's `model.safetensors`."""
    terms: str
    """Its size and licence, as the user is told before the fetch."""
    recipe: int
    """Raise it whenever `build` changes, so that no cached graph outlives its recipe."""
    build: Callable[[Graph], None]

    @property
    def graph_name(self) -> str:
        return f"{self.repository.rpartition('/')[2]}-{self.recipe}-{self.sha256[:8]}.graph"


def load_graph(network: HubNetwork, named: str | None = None) -> Path | bytes:
    """Return the graph's file: in the user's folder, else in the cache, else built from the hub.

    `named` is `pose.weights`. A folder that `workface weights --to` filled needs no network.
    Where the cache cannot be written, the graph itself is returned.
    """
    places = graph_places(network, named)
    if path := next(filter(is_intact, places), None):
        return path
    graph = build_graph(network)
    try:
        write_graph(graph, places[-1])
    except OSError:
        return graph.serialised()
    return places[-1]


def graph_places(network: HubNetwork, named: str | None = None) -> list[Path]:
    folders = (named_weights(named), cache.cache_folder())
    return [folder / network.graph_name for folder in folders if folder]


def build_graph(network: HubNetwork) -> Graph:
    graph = Graph(fetch_safetensors(network))
    network.build(graph)
    return graph


def fetch_safetensors(network: HubNetwork) -> Path:
    """Return the checked weights in the hub's own cache, downloading them if need be."""
    # The library reads this when it is imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    name = network.repository
    print(f"Fetching {name} ({network.terms}) from huggingface.co", file=sys.stderr)
    # The second try replaces a copy that was damaged in the hub's cache.
    for afresh in (False, True):
        try:
            path = hf_hub_download(
                name,
                "model.safetensors",
                revision=network.revision,
                token=False,
                force_download=afresh,
            )
        except Exception as error:  # the library lets its HTTP client's own errors through
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            break
        if has_sha256(Path(path), network.sha256):
            return Path(path)
        cause = "its checksum is wrong"
    raise InputError(f"{name} could not be fetched from huggingface.co ({cause}). {OFFLINE_REMEDY}")
