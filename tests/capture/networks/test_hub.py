import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

from capture.errors import InputError
from capture.networks import cache, catalogue
from capture.networks.hub import HubNetwork, Tail, fetch_tensors, load_graph
from capture.networks.onnx_runtime import OnnxNetwork
from capture.settings import PoseSettings

RANDOM = np.random.default_rng(0)
WEIGHT, BIAS = RANDOM.normal(size=(8, 64)).astype("f"), RANDOM.normal(size=8).astype("f")


def one_layer(graph):
    x = graph.input("x", np.float32, [1, "rows", 64])
    graph.output(graph.linear(x, "layer"))
    graph.output(graph.linear(x, "layer", exact=True))


@pytest.fixture
def network(tmp_path, monkeypatch):
    """A network of one layer, on a stand-in for the hub, with an empty cache."""
    path = tmp_path / "model.safetensors"
    save_file({"layer.weight": WEIGHT, "layer.bias": BIAS}, path)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: str(path))
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return HubNetwork("maker/tiny", "main", digest, "1 kB", 1, one_layer)


def go_offline(monkeypatch):
    def fail(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)


def test_eight_bits_stay_close_to_the_exact_product(network):
    x = RANDOM.normal(size=(1, 5, 64)).astype("f")
    rounded, exact = OnnxNetwork(load_graph(network)).run(x)
    assert exact == pytest.approx(x @ WEIGHT.T + BIAS, abs=1e-4)
    assert 0 < np.abs(rounded - exact).max() < 0.03 * np.abs(exact).max()


def test_a_graph_is_fetched_once_and_rebuilt_if_damaged(network, tmp_path, monkeypatch):
    stored = load_graph(network)
    graph = stored.read_bytes()
    stored.write_bytes(graph[:100] + bytes(8) + graph[108:])
    assert load_graph(network).read_bytes() == graph
    go_offline(monkeypatch)
    assert load_graph(network) == tmp_path / "cache" / network.graph_name


def test_a_cache_that_cannot_be_written_changes_no_result(network, tmp_path):
    x = RANDOM.normal(size=(1, 5, 64)).astype("f")
    (tmp_path / "cache").touch()
    unstored = OnnxNetwork(load_graph(network)).run(x)
    (tmp_path / "cache").unlink()
    assert np.array_equal(unstored, OnnxNetwork(load_graph(network)).run(x))


def test_a_filled_folder_needs_neither_hub_nor_cache(network, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "HUB_NETWORKS", (network,))
    monkeypatch.setattr(catalogue, "fetch_weights", lambda _: None)
    folder = catalogue.fill_folder(tmp_path / "kit")
    go_offline(monkeypatch)
    linked = tmp_path / "linked é"
    linked.mkdir()
    (linked / network.graph_name).symlink_to(folder / network.graph_name)
    for place in (folder, linked):
        _, exact = OnnxNetwork(load_graph(network, str(place))).run(np.zeros((1, 1, 64), "f"))
        assert exact.ravel() == pytest.approx(BIAS)
    with pytest.raises(InputError, match=r"maker/tiny .*no route.*workface weights --to"):
        load_graph(network)


def test_the_appearance_network_is_fetched_only_if_it_is_used(network, monkeypatch):
    monkeypatch.setattr(catalogue, "DETR", network)
    load_graph(network)
    go_offline(monkeypatch)
    catalogue.prepare_networks(PoseSettings(appearance_hz=0))
    monkeypatch.setattr(catalogue, "SIGLIP", replace(network, repository="maker/looks"))
    with pytest.raises(InputError, match="maker/looks could not be fetched"):
        catalogue.prepare_networks(PoseSettings())


@pytest.mark.parametrize(
    ("knows_ranges", "breaks_after"), [(True, None), (True, 150), (True, 0), (False, None)]
)
def test_of_a_large_file_only_the_needed_end_is_fetched(
    network, tmp_path, monkeypatch, knows_ranges, breaks_after
):
    weights = {"captions": np.ones(9000, "f"), "layer.weight": WEIGHT, "layer.bias": BIAS}
    save_file(weights, path := tmp_path / "model.safetensors")
    whole, sent = path.read_bytes(), []
    header, start = (
        8 + int.from_bytes(whole[:8], "little"),
        len(whole) - WEIGHT.nbytes - BIAS.nbytes,
    )

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            part = whole[int(first) : int(last or 1e9) + 1] if knows_ranges else whole
            sent.append(part[:breaks_after])
            self.send_response(206 if knows_ranges else 200)
            self.send_header("Content-Length", len(part))
            self.end_headers()
            self.wfile.write(sent[-1])

    tail = Tail(header, start, hashlib.sha256(whole[:header] + whole[start:]).hexdigest())
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: url)
        try:
            found = fetch_tensors(
                replace(network, tail=tail, sha256=hashlib.sha256(whole).hexdigest())
            )
        finally:
            server.shutdown()
    assert (found["layer.weight"] == WEIGHT).all() and (found["layer.bias"] == BIAS).all()
    enough = knows_ranges and breaks_after != 0
    assert ("captions" not in found) == enough
    assert (sum(map(len, sent)) == header + len(whole) - start) == enough


def test_weights_with_the_wrong_checksum_are_not_used(network):
    with pytest.raises(InputError, match="checksum is wrong"):
        load_graph(replace(network, sha256="0" * 64))
