"""Networks whose weights come from the Hugging Face hub and are built into ONNX graphs here."""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import numpy as np

from capture.errors import InputError
from capture.networks import cache
from capture.networks.cache import has_sha256, is_intact
from capture.networks.graph_file import write_graph
from capture.networks.onnx_graph import Floats, Graph
from capture.networks.weights import OFFLINE_REMEDY, named_weights

_FILE = "model.safetensors"
_TIMEOUT_S = 30


@dataclass(frozen=True, slots=True)
class Tail:
    """The end of a safetensors file, where that holds all the weights that are needed."""

    header_bytes: int
    start: int
    """In the file."""
    sha256: str
    """Of the header and the tail."""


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
    tail: Tail | None = None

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
    graph = Graph(fetch_tensors(network))
    network.build(graph)
    return graph


def fetch_tensors(network: HubNetwork) -> dict[str, Floats]:
    """Return the checked weights: from the hub library's own cache, or else from the hub."""
    # The library reads this when it is imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import try_to_load_from_cache

    name = network.repository
    print(f"Fetching {name} ({network.terms}) from huggingface.co", file=sys.stderr)
    try:
        if network.tail and not try_to_load_from_cache(name, _FILE, revision=network.revision):
            return _fetch_tail(network, network.tail) or _fetch_whole(network)
        return _fetch_whole(network)
    except Exception as error:  # the library lets its HTTP client's own errors through
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
    raise InputError(f"{name} could not be fetched from huggingface.co ({cause}). {OFFLINE_REMEDY}")


def _fetch_whole(network: HubNetwork) -> dict[str, Floats]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    # The second try replaces a copy that was damaged in the hub's cache.
    for afresh in (False, True):
        path = hf_hub_download(
            network.repository, _FILE, revision=network.revision, token=False, force_download=afresh
        )
        if has_sha256(Path(path), network.sha256):
            return load_file(path)
    raise ValueError("its checksum is wrong")


def _fetch_tail(network: HubNetwork, tail: Tail) -> dict[str, Floats]:
    """Empty if the hub, or a mirror of it, does not send just that."""
    from huggingface_hub import hf_hub_url

    url, fetched = hf_hub_url(network.repository, _FILE, revision=network.revision), bytearray()
    if _append_range(fetched, url, 0, str(tail.header_bytes - 1)):
        _append_range(fetched, url, tail.start)
    if hashlib.sha256(fetched).hexdigest() != tail.sha256:
        return {}
    tensors = {}
    for name, entry in json.loads(fetched[8 : tail.header_bytes]).items():
        first, stop = entry.get("data_offsets", (-1, -1))
        if (at := first + tail.header_bytes - tail.start) >= 0:
            values = np.frombuffer(fetched, "<f4", (stop - first) // 4, tail.header_bytes + at)
            tensors[name] = values.reshape(entry["shape"])
    return tensors


def _append_range(fetched: bytearray, url: str, first: int, last: str = "") -> bool:
    """Return whether it all came. A broken download carries on for as long as it gains ground."""
    from huggingface_hub import get_session
    from rich.console import Console
    from rich.progress import Progress

    began, tried_from = len(fetched), None
    console = Console(stderr=True, quiet=not sys.stderr.isatty())
    with Progress(console=console, transient=True) as progress:
        task = progress.add_task("Fetching", total=None)
        while (done := len(fetched) - began) != tried_from:
            asked, tried_from = {"Range": f"bytes={first + done}-{last}"}, done
            # If this fails, the whole file is tried, with the library's own retries and messages.
            with (
                suppress(Exception),
                get_session().stream(
                    "GET", url, headers=asked, timeout=_TIMEOUT_S, follow_redirects=True
                ) as response,
            ):
                if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                    break
                progress.update(task, total=done + int(response.headers["Content-Length"]))
                for chunk in response.iter_bytes():
                    fetched += chunk
                    progress.advance(task, len(chunk))
                return True
    return False
