"""Every pretrained network that the product runs."""

from pathlib import Path

from capture.networks.cache import read_checked, write_checked
from capture.networks.detr import DETR
from capture.networks.hub import HubNetwork, load_graph
from capture.networks.siglip import SIGLIP
from capture.networks.weights import fetch_weights, load_weights

HUB_NETWORKS: tuple[HubNetwork, ...] = (DETR, SIGLIP)


def prepare_networks(named: str | None = None) -> None:
    """Fetch and build whatever is missing, so that no capture process has to."""
    load_weights(named)
    for network in HUB_NETWORKS:
        load_graph(network, named)


def fill_folder(folder: Path) -> Path:
    """Put every network into `folder`, ready for a box that is never online."""
    fetch_weights(folder)
    for network in HUB_NETWORKS:
        if read_checked(folder / network.graph_name) is None:
            write_checked(folder / network.graph_name, load_graph(network))
    return folder
