import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from harness.serving import ROOT, serve, write_crew_track


def health_check(port):
    environment = os.environ | {"WORKFACE_SERVER__PORT": str(port)}
    command = [sys.executable, ROOT / "docker/healthcheck.py"]
    result = subprocess.run(command, env=environment, capture_output=True)
    assert result.stderr == b""
    return result.returncode


def test_the_health_check_follows_the_service(tmp_path):
    track = write_crew_track(tmp_path / "bay.npz", 2)
    with serve(track, env={"WORKFACE_SERVER__TLS": "true"}) as server:
        assert (server.secure, health_check(server.port)) == (True, 0)
        server.stop()
        assert health_check(server.port) == 1


@pytest.mark.parametrize(("status", "code"), [(200, 0), (503, 1)])
def test_the_health_check_without_tls(status, code):
    class Health(BaseHTTPRequestHandler):
        timeout = 1  # the check's TLS greeting may hold no line end

        def do_GET(self):
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Health) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        result = health_check(server.server_port)
        server.shutdown()
    assert result == code


@pytest.mark.parametrize(
    ("file", "name"), [("compose.yaml", "workface"), ("compose.hub.yaml", "hub")]
)
@pytest.mark.parametrize("port", ["", "9000"])
def test_compose_publishes_the_port_that_the_service_listens_on(file, name, port):
    # As Compose fills it in from docker/.env.
    text = (ROOT / "docker" / file).read_text()
    text = re.sub(r"\$\{WORKFACE_SERVER__PORT:-(\d+)}", lambda default: port or default[1], text)
    service, wanted = yaml.safe_load(text)["services"][name], int(port or 8000)
    assert service["ports"] == [f"{wanted}:{wanted}"]
    assert service["environment"]["WORKFACE_SERVER__PORT"] == wanted


def test_the_image_has_the_glibc_of_the_arm_sdk_and_tries_the_sdk_when_built():
    pytest.importorskip("pyrealsense2")
    recipe = (ROOT / "Dockerfile").read_text()
    assert set(re.findall(r"FROM (\S+)", recipe)) == {"python:3.12-slim-trixie"}  # glibc 2.41
    (trial,) = re.findall(r'RUN \S+python -c "(.*sources.sdk.*)"', recipe.rpartition("FROM ")[2])
    subprocess.run([sys.executable, "-c", trial], check=True)
