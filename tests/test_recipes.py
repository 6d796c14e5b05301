"""The recipes in configs/integrations, in the real programs where those are on PATH."""

import contextlib
import json
import re
import shutil
import socket
import subprocess

import httpx
import pytest

from harness.fleet import SimulatedBox, running
from harness.receivers import Mosquitto
from harness.serving import ROOT, serve, wait_until, write_crew_track
from harness.stored_events import alert, one_of_each
from service.domain.publish_settings import MqttSettings
from service.publish.mqtt import mqtt_publisher

RECIPES = ROOT / "configs/integrations"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program} on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def started(command, log):
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield
        finally:
            process.terminate()


def test_the_dashboard_asks_only_for_metrics_that_the_manual_lists():
    used = set(re.findall(r"workface_(\w+)", (RECIPES / "grafana.json").read_text()))
    assert used and used <= set(re.findall(r"`(\w+)`", (ROOT / "docs/operations.md").read_text()))


@needs("prometheus")
def test_prometheus_scrapes_a_guarded_box_and_answers_each_panel(tmp_path):
    guarded = {"WORKFACE_SERVER__ALLOWED_HOSTS": '["localhost"]', "WORKFACE_SERVER__TLS": "true"}
    track, port = write_crew_track(tmp_path / "bay.npz", 3000), free_port()
    with serve(track, "--data-dir", tmp_path, "--speed", 8, env=guarded) as server:
        config = (RECIPES / "prometheus.yml").read_text().replace("15s", "1s")
        (tmp_path / "prometheus.yml").write_text(
            config.replace("box.example:8000", f"127.0.0.1:{server.port}")
        )
        command = ["prometheus", f"--config.file={tmp_path}/prometheus.yml"]
        command += [
            f"--storage.tsdb.path={tmp_path}/tsdb",
            f"--web.listen-address=127.0.0.1:{port}",
        ]

        def values(panel):
            query = panel["targets"][0]["expr"].replace("$source", ".*").replace("$__range", "8h")
            with contextlib.suppress(httpx.TransportError, json.JSONDecodeError):
                url = f"http://127.0.0.1:{port}/api/v1/query"
                found = httpx.get(url, params={"query": query}, trust_env=False).json()["data"]
                return [float(each["value"][1]) for each in found["result"]]

        rate, down, waiting, workers = json.loads((RECIPES / "grafana.json").read_text())["panels"]
        with started(command, tmp_path / "log"):
            wait_until(lambda: sum(values(waiting) or []) > 40, "some rounds of the script")
            server.http.headers["Authorization"] = (
                f"Bearer {(tmp_path / 'viewer.token').read_text().strip()}"
            )
            stored = server.get("/api/v1/summary")["direct_work_rate"]
            assert values(rate) == [pytest.approx(stored, abs=0.06)] and stored > 0.1
            assert values(down) == [0] and len(values(workers)) >= 3


@needs("node-red")
def test_node_red_gets_each_alert_once(tmp_path):
    box, log = SimulatedBox("north", tmp_path / "box"), tmp_path / "log"
    with Mosquitto(tmp_path / "broker") as broker:
        flows = (RECIPES / "node-red.json").read_text().replace('"1883"', f'"{broker.port}"')
        (tmp_path / "flows.json").write_text(flows)
        (tmp_path / "settings.js").write_text(
            "module.exports = { httpAdminRoot: false, httpNodeRoot: false, mqttReconnectTime: 200,"
            ' uiHost: "127.0.0.1", telemetry: { enabled: false } }'
        )
        command = ["node-red", "--userDir", tmp_path, "--port", str(free_port()), "flows.json"]
        with started(command, log):
            wait_until(lambda: "Connected to broker" in log.read_text(), "Node-RED")
            with running([mqtt_publisher(MqttSettings(url=broker.url))(box)]):
                box.store.append(one_of_each())
                wait_until(lambda: "cleared: " in log.read_text(), "the first alert")
                broker.kill()  # so that all of it is sent again
                broker.start()
                box.store.append([alert(90).model_copy(update={"message": "Later."})])
                wait_until(lambda: "Later." in log.read_text(), "the second alert")
    assert re.findall(r"(raised|cleared): ", log.read_text()) == ["raised", "cleared", "raised"]
