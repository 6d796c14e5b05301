"""Against docker/nats.conf, as it ships."""

import asyncio
import contextlib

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
from service.domain.site import ServerSettings
from service.domain.site_file import build_site
from service.publish.fleet.broker import Link
from service.publish.fleet.publisher import publisher
from service.web.api.tls import tls_files

needs_broker = pytest.mark.skipif(NATS_SERVER is None, reason="needs nats-server")


@needs_broker
def test_passwords_and_tls(tmp_path, caplog):
    certificate, key = tls_files(ServerSettings(), tmp_path)
    secrets = {"HUB_PASSWORD": "7hub-secret", "BOX_PASSWORD": "8box-secret"}
    variables = secrets | {"CERTIFICATE": certificate, "PRIVATE_KEY": key}
    environment = {name: f'"{value}"' for name, value in variables.items()}
    box = SimulatedBox("north", tmp_path / "box")
    box.work(3)
    with Broker(
        tmp_path / "broker", (ROOT / "docker/nats.conf").read_text(), environment
    ) as broker:
        address, trusted = f"tls://127.0.0.1:{broker.port}", {"ca_certificate": certificate}
        with run_hub(
            tmp_path / "hub", address, user="hub", password="7hub-secret", **trusted
        ) as hub:
            with publishing([box], address, user="box", password="wrong-secret", **trusted):
                wait_until(lambda: "Check fleet.user and fleet.password" in caplog.text)
            with publishing([box], address, user="box", password="8box-secret"):
                wait_until(lambda: "Check fleet.ca_certificate" in caplog.text)
            assert hub.segments() == []
            with publishing([box], address, user="box", password="8box-secret", **trusted):
                wait_until_held(hub, [box])
                wait_until(lambda: not hub.get("/api/v1/boxes")["items"][0]["silent"])
            assert "secret" not in caplog.text + hub.log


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

        task = asyncio.create_task(Link(FleetSettings(broker=address), "_INBOX.a").keep(deaf))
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
