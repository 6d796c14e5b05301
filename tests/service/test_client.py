import contextlib
import re
import subprocess
import sys
from itertools import islice

import pytest

from harness.serving import ROOT, serve, write_crew_track
from service.client import Client, Refused


def test_events_come_once_and_in_order_through_a_restart_and_a_new_store(tmp_path):
    track, folder = write_crew_track(tmp_path / "crew.npz", 60), tmp_path / "data"
    with serve(track, "--data-dir", folder, "--speed", 3) as server:
        events = Client(server.url).events(after=0)
        seen = list(islice(events, 2))
    with contextlib.closing(events):
        with serve(track, "--data-dir", folder, "--speed", 0, "--port", server.port) as server:
            server.wait_finished()
            stored = server.stored_events()
            assert seen + list(islice(events, len(stored) - 2)) == stored
        other = write_crew_track(tmp_path / "other.npz", 6)
        with serve(other, "--speed", 0, "--port", server.port) as server:
            first = next(events)
            assert (first["seq"], first["segment"]["source"]) == (1, "other")

            manual = (ROOT / "docs/dashboard.md").read_text()
            example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
            command = [sys.executable, "-uc", example.replace(":8000", f":{server.port}")]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as reader:
                line = reader.stdout.readline()
                reader.kill()
            assert line.split() == ["1", "1", first["segment"]["activity"]]


def test_a_token_and_a_certificate_are_used_and_wrong_ones_are_not_retried(tmp_path):
    guarded = {"WORKFACE_SERVER__ALLOWED_HOSTS": '["localhost"]', "WORKFACE_SERVER__TLS": "true"}
    track = write_crew_track(tmp_path / "crew.npz", 6)
    with serve(track, "--data-dir", tmp_path, "--speed", 0, env=guarded) as server:
        token = (tmp_path / "viewer.token").read_text().strip()
        certificate = tmp_path / "certificate.pem"
        client = Client(server.url, token=token, certificate=certificate)
        assert next(client.events(passing=True))["type"] == "hello"
        with pytest.raises(Refused, match="token is wrong"):
            next(Client(server.url, token="mistyped", certificate=certificate).events())
        with pytest.raises(Refused, match="certificate"):
            next(Client(server.url, token=token).events())
        for path in ("/api/v1/teach", "/api/v1/setup/hours"):
            answer = server.http.get(path, headers={"Authorization": f"Bearer {token}"})
            assert answer.status_code == 403
