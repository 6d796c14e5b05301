"""Against docker/nats.conf, as it ships."""

import asyncio
import contextlib
import shutil
import subprocess
import tomllib
from shutil import ignore_patterns

import pytest

from capture.errors import InputError
from harness.fleet import (
    NATS_SERVER,
    Broker,
    SimulatedBox,
    publishing,
    run_hub,
    wait_until_held,
)
from harness.serving import ROOT, wait_until
from service.domain.fleet_settings import FleetSettings
from service.domain.service_settings import ServerSettings
from service.domain.site_file import build_site
from service.publish.fleet.broker import NatsLink
from service.publish.fleet.publisher import publisher
from service.web.api.tls import tls_files

needs_broker = pytest.mark.skipif(NATS_SERVER is None, reason="needs nats-server")


@needs_broker
def test_each_box_has_its_own_login_and_cannot_speak_for_another(tmp_path, caplog):
    docker = shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=ignore_patterns("logins"))

    def box_login(*arguments):
        done = subprocess.run([docker / "box-login.sh", *arguments], capture_output=True, text=True)
        return None if done.returncode else tomllib.loads(done.stdout)

    north, south, gone = map(box_login, ("north", "south", "gone"))
    assert (box_login("north"), box_login("--remove", "gone")) == (north, {})
    assert [box_login(name) for name in ("hub", "a.*", '"')] == [None] * 3
    assert north.pop("box") == "north" and north["password"] != south["password"]
    del south["box"], gone["box"]

    certificate, key = tls_files(ServerSettings(), tmp_path)
    variables = {"HUB_PASSWORD": "7hub-secret", "CERTIFICATE": certificate, "PRIVATE_KEY": key}
    environment = {name: f'"{value}"' for name, value in variables.items()}
    box = SimulatedBox("north", tmp_path / "box")
    box.work(3)
    broker = Broker(tmp_path / "broker", (docker / "nats.conf").read_text(), environment)
    shutil.copytree(docker / "logins", broker.folder / "logins")
    address, trusted = f"tls://127.0.0.1:{broker.port}", {"ca_certificate": certificate}

    def refusal(**login):
        box.links.clear()
        with publishing([box], address, **login):
            return wait_until(lambda: box.links and box.links[0]().error)

    with (
        broker,
        run_hub(tmp_path / "hub", address, user="hub", password="7hub-secret", **trusted) as hub,
    ):
        assert "authorization violation" in refusal(**gone, **trusted).lower()
        assert "permissions violation" in refusal(**south, **trusted).lower()
        assert "Check fleet.ca_certificate" in refusal(**north)
        assert hub.segments() == hub.get("/api/v1/boxes")["items"] == []
        with publishing([box], address, **north, **trusted):
            wait_until_held(hub, [box])
            wait_until(lambda: not hub.get("/api/v1/boxes")["items"][0]["silent"])
        assert not any(secret in caplog.text + hub.log for secret in ("secret", north["password"]))


@needs_broker
def test_a_broker_without_tls_is_refused_when_tls_is_asked_for(tmp_path, caplog):
    with (
        Broker(tmp_path / "broker") as broker,
        publishing([SimulatedBox("north", tmp_path / "box")], f"tls://127.0.0.1:{broker.port}"),
    ):
        wait_until(lambda: "secure connection" in caplog.text)


@needs_broker
def test_stopping_works_though_a_cancellation_is_swallowed(tmp_path):
    async def run(address):
        connected = asyncio.Event()

        async def deaf(client):
            connected.set()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Future()
            await asyncio.Future()

        task = asyncio.create_task(
            NatsLink(FleetSettings(broker=address), "_INBOX.a").keep_connected(deaf)
        )
        await connected.wait()
        task.cancel()
        await asyncio.wait([task], timeout=60)
        return task.cancelled()

    with Broker(tmp_path / "broker") as broker:
        assert asyncio.run(run(broker.address))


@pytest.mark.parametrize(
    ("fleet", "message"),
    [
        ({"broker": "nats://me:secret@broker.example"}, "fleet.broker: write tls://HOST:PORT"),
        ({"box": "north.tower"}, "fleet.box: use up to 64"),
        ({"password": "secret"}, "both user and password"),
        ({"broker": "nats://broker.example", "ca_certificate": "a.pem"}, "starts with tls://"),
    ],
)
def test_bad_settings_name_their_key(fleet, message):
    with pytest.raises(InputError, match=message) as refusal:
        build_site({"fleet": fleet}, None)
    assert "secret" not in str(refusal.value)


def test_what_a_box_or_a_hub_lacks_is_named_at_start(tmp_path, workface):
    with pytest.raises(InputError, match=r"fleet\.box"):
        publisher(FleetSettings(broker="tls://broker.example"))
    with pytest.raises(InputError, match=r"fleet\.ca_certificate"):
        publisher(
            FleetSettings(broker="tls://broker.example", box="a", ca_certificate=tmp_path / "no")
        )
    result = workface("hub", "--data-dir", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "fleet.broker" in result.stderr
