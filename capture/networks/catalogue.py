"""Every pretrained network that the product runs."""

import os
from pathlib import Path

from capture.files import replace_file
from capture.networks.cache import is_intact
from capture.networks.detr import DETR
from capture.networks.graph_file import write_graph
from capture.networks.hub import HubNetwork, build_graph, graph_places, load_graph
from capture.networks.siglip import SIGLIP
from capture.networks.weights import fetch_weights, load_weights
from capture.settings import PoseSettings

HUB_NETWORKS: tuple[HubNetwork, ...] = (DETR, SIGLIP)


def prepare_networks(pose: PoseSettings) -> None:
    """Fetch and build whatever is missing, so that no capture process has to.

    A file that is there is checked by the process that runs it, and rebuilt if it is damaged.
    """
    load_weights(pose.weights)
    for network in (DETR, SIGLIP) if pose.appearance_hz else (DETR,):
        if not any(map(os.path.isfile, graph_places(network, pose.weights))):
            load_graph(network, pose.weights)


def fill_folder(folder: Path) -> Path:
    """Put every network into `folder`, ready for a box that is never online."""
    fetch_weights(folder)
    for network in HUB_NETWORKS:
        if is_intact(path := folder / network.graph_name):
            continue
        if built := next(filter(is_intact, graph_places(network)), None):
            replace_file(path, built.read_bytes())
        else:
            write_graph(build_graph(network), path)
    return folder
