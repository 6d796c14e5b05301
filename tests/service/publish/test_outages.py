"""A real service through kills, as MQTT, a webhook and the manual's Python example see it."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.outages import deliver_through_kills
from harness.receivers import SECRET, Mosquitto, MqttSubscriber, WebhookReceiver
from harness.serving import ROOT, serve, wait_until, write_crew_track

UV = shutil.which("uv", path=Path(sys.executable).parent)


class ManualsExample:
    """Runs the example of docs/client.md in `folder`, and keeps the lines that it prints."""

    def __init__(self, folder, cleanup):
        self._folder, self._cleanup, self.lines = folder, cleanup, []

    def follow(self, port):
        manual, self.port = (ROOT / "docs/client.md").read_text(), port
        example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
        # -S and -E: with none of this environment's packages.
        flags = "-SEuc" if UV else "-Euc"
        command = [sys.executable, flags, example.replace(":8000", f":{port}")]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=self._folder)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        self._output = process.stdout
        self.wait_for(1)

    def wait_for(self, seq):
        for line in self._output:
            self.lines.append(line)
            if int(line.split()[0]) >= seq:
                return


def printed(events):
    return [f"{event['seq']} 1 {event['segment']['activity']}\n" for event in events]


def install_client(folder):
    """Install it from a git URL, beside a user's own module called `service`."""
    shutil.copytree(ROOT / "client", folder / "repository/client")
    git = ["git", "-C", "repository", "-c", "user.name=a", "-c", "user.email=a@b"]
    pip = [UV, "pip", "install", "--system-certs", "--python", sys.executable]
    for command in (
        [*git, "init"],
        [*git, "add", "client"],
        [*git, "commit", "--no-gpg-sign", "--message", "client"],
        [*pip, "--target", "site", f"git+{(folder / 'repository').as_uri()}#subdirectory=client"],
    ):
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
    (folder / "site/service.py").write_text("raise SystemExit('a user has one of that name')")
    return folder / "site"


@pytest.fixture(scope="module")
def client_folder(tmp_path_factory):
    return install_client(tmp_path_factory.mktemp("client")) if UV else ROOT / "client"


@pytest.fixture(scope="module")
def killed(tmp_path_factory, client_folder):
    with contextlib.ExitStack() as cleanup:
        example = ManualsExample(client_folder, cleanup)
        stored, *consumers = deliver_through_kills(tmp_path_factory.mktemp("kills"), 1, example)
        yield SimpleNamespace(stored=stored, consumers=consumers, example=example)


@pytest.mark.skipif(UV is None, reason="needs the uv that ./run installs")
def test_the_client_installs_alone_from_a_git_url(client_folder):
    installed = {path.name.partition("-")[0] for path in client_folder.glob("*.dist-info")}
    assert installed == {"workface_client", "websockets"}
    assert sum(path.stat().st_size for path in client_folder.glob("**/*")) < 3e6
    assert (client_folder / "workface_client/py.typed").exists()


def test_every_consumer_gets_every_event_through_kills(killed):
    subscriber, receiver = killed.consumers
    assert len(killed.stored) > 20
    assert subscriber.without_repeats() == receiver.without_repeats() == killed.stored
    assert killed.example.lines == printed(killed.stored)


def test_a_short_replay_reaches_a_bare_mqtt_url_and_is_a_new_store_to_the_client(killed, tmp_path):
    track, example = write_crew_track(tmp_path / "bay #2+.npz", 10), killed.example
    with (
        Mosquitto(tmp_path / "broker") as broker,
        MqttSubscriber(broker) as subscriber,
        WebhookReceiver() as receiver,
    ):
        receiver.answers += [503] * 1000
        (site := tmp_path / "site.toml").write_text(
            f'[mqtt]\nurl = "{broker.url}"\n'
            f'[webhooks.erp]\nurl = "{receiver.url}"\nsecret = "{SECRET}"\n'
            "backfill = false\n"
        )
        with serve(track, "--config", site, "--speed", 0, "--port", example.port) as server:
            server.wait_finished()
            stored = server.stored_events()
            example.wait_for(1)
            assert server.get("/api/v1/status")["links"][1]["sent_seq"] == 0
            assert server.stop() == 0
            assert "never sent" in server.log and "Traceback" not in server.log
        wait_until(lambda: not subscriber.latest["workface/availability"]["availability"]["online"])
    assert [body for body in subscriber.bodies if "seq" in body] == stored
    topics = {"availability", "bay %232%2B/segment", "bay %232%2B/state"}
    assert subscriber.latest.keys() == {f"workface/{topic}" for topic in topics}
    assert example.lines.pop() == printed(stored)[0]
