"""Every pretrained network that the product runs."""

from pathlib import Path

from capture.networks.cache import read_checked, write_checked
from capture.networks.detr import DETR
from capture.networks.hub import HubNetwork, load_graph
from capture.networks.siglip import SIGLIP
from capture.networks.weights import fetch_weights, load_weights
from capture.settings import PoseSettings

HUB_NETWORKS: tuple[HubNetwork, ...] = (DETR, SIGLIP)


def prepare_networks(pose: PoseSettings) -> None:
    """Fetch and build whatever is missing, so that no capture process has to."""
    load_weights(pose.weights)
    load_graph(DETR, pose.weights)
    if pose.appearance_hz:
        load_graph(SIGLIP, pose.weights)


def fill_folder(folder: Path) -> Path:
    """Put every network into `folder`, ready for a box that is never online."""
    fetch_weights(folder)
    for network in HUB_NETWORKS:
        if read_checked(folder / network.graph_name) is None:
            write_checked(folder / network.graph_name, load_graph(network))
    return folder
