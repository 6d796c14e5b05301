"""A real store and publisher, against a receiver on loopback."""

import base64
import json
import logging
import ssl
import subprocess
import time

import pytest

from capture.errors import InputError
from harness.fleet import SimulatedBox, running
from harness.receivers import SECRET, WebhookReceiver
from harness.serving import wait_until
from harness.stored_events import alert, one_of_each
from service.domain.events import event_json
from service.domain.publish_settings import WebhookSettings
from service.domain.service_settings import ServerSettings
from service.domain.site import Site
from service.domain.site_file import build_site
from service.publish import webhooks
from service.publish.destinations import publishers
from service.web.api.tls import tls_files


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setattr(webhooks, "FIRST_PAUSE_S", 0.01)
    box = SimulatedBox("north", tmp_path / "box")
    with box.store:
        yield box


def posting(box, url, secret=SECRET, **settings):
    box.links.clear()
    chosen = WebhookSettings(url=url, secret=secret, **settings)
    return running([webhooks.webhook_publisher("erp", chosen)(box)])


def test_events_are_signed_and_retried_in_order_and_no_redirect_is_followed(box, caplog):
    caplog.set_level(logging.DEBUG)
    stored = box.store.append(one_of_each("Süd"))
    with WebhookReceiver() as receiver:
        receiver.answers += [204, 500, 307, 204, 404]
        with posting(box, f"{receiver.url}?token=hunter2"):
            receiver.wait_for(len(stored))
            stored += box.store.append([alert(50)])  # as stopping closes the last segments
        assert receiver.seqs[-1] == len(stored)
        stored += box.store.append([alert(60)])
        with posting(box, f"{receiver.url}?token=hunter2"):
            receiver.wait_for(len(stored))
    assert receiver.bodies == [json.loads(event_json(event, seq)) for seq, event in stored]
    assert receiver.ids == [f"{box.store.id}-{seq}" for seq, _ in stored]
    assert receiver.paths == {"/hook?token=hunter2"}
    assert "HTTP 500 for event 2" in caplog.text
    assert "hunter2" not in caplog.text and SECRET not in caplog.text


def test_types_and_backfill_choose_what_is_sent(box):
    box.store.append(one_of_each("earlier"))
    with WebhookReceiver() as receiver, posting(box, receiver.url, types=["alert"], backfill=False):
        wait_until(lambda: box.links)
        box.work(150)
        newest = box.store.append(one_of_each())[-1][0]
        receiver.wait_for(newest)
    assert receiver.seqs == [newest - 1, newest]


def test_https_needs_a_trusted_certificate_and_a_secret_may_be_in_base64(box, tmp_path):
    certificate, key = tls_files(ServerSettings(), tmp_path)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    secret = f"whsec_{base64.b64encode(bytes(range(25))).decode().rstrip('=')}"
    box.work(1)
    with WebhookReceiver(bytes(range(25)), tls) as receiver:
        with posting(box, receiver.url, secret):
            error = wait_until(lambda: box.links and box.links[0]().error)
        assert "Check webhooks.erp.ca_certificate" in error
        with posting(box, receiver.url, secret, ca_certificate=certificate):
            receiver.wait_for(1)


def test_a_receiver_that_asks_for_a_certificate_gets_it_and_a_missing_key_is_named(box, tmp_path):
    own = {"certificate": tmp_path / "box.pem", "private_key": tmp_path / "key.pem"}
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -out box.pem -keyout key.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    certificate, key = tls_files(ServerSettings(), tmp_path)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    tls.load_verify_locations(own["certificate"])
    tls.verify_mode = ssl.CERT_REQUIRED
    box.work(1)
    with WebhookReceiver(tls=tls) as receiver:
        with posting(box, receiver.url, ca_certificate=certificate, **own):
            receiver.wait_for(1)
        own["private_key"].unlink()
        with pytest.raises(InputError, match=r"webhooks\.erp\.private_key: .*key\.pem"):
            posting(box, receiver.url, **own)


def test_by_default_nothing_is_sent_anywhere():
    assert publishers(Site(), is_hub=False, throw_away=False) == []


def test_a_secret_may_come_from_the_environment_and_paths_are_the_site_files(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKFACE_WEBHOOKS__ERP__SECRET", SECRET)
    written = {"webhooks": {"erp": {"url": "https://127.0.0.1/", "ca_certificate": "erp.pem"}}}
    hook = build_site(written, tmp_path / "site.toml").webhooks["erp"]
    assert (hook.signing_key(), hook.ca_certificate) == (SECRET.encode(), tmp_path / "erp.pem")


HOOK = {"url": "http://127.0.0.1/", "secret": SECRET}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"mqtt": {"url": "mqtt://me:hunter2@127.0.0.1"}}, "mqtt.url: write mqtts://HOST:PORT"),
        ({"mqtt": {"url": "127.0.0.1:1883"}}, "mqtt.url: write"),
        ({"mqtt": {"url": "mqtt://127.0.0.1:99999"}}, "mqtt.url: write"),
        ({"mqtt": {"url": "mqtt://127.0.0.1", "ca_certificate": "a"}}, "starts with mqtts://"),
        ({"mqtt": {"prefix": "works/#"}}, "mqtt.prefix"),
        ({"mqtt": {"password": "hunter2"}}, "needs its user"),
        ({"mqtt": {"types": ["segments"]}}, "choose from segment, gap"),
        ({"webhooks": {"erp": {"url": HOOK["url"]}}}, "webhooks.erp.secret: this is required"),
        ({"webhooks": {"erp": HOOK | {"secret": "hunter2"}}}, "at least 16"),
        ({"webhooks": {"erp": HOOK | {"secret": "whsec_hunter2 hunter2"}}}, "Base64"),
        ({"webhooks": {"erp": HOOK | {"url": "ftp://127.0.0.1/hunter2"}}}, "webhooks.erp.url"),
        ({"webhooks": {"erp": HOOK | {"type": ["alert"]}}}, "Did you mean types"),
        ({"webhooks": [HOOK]}, r"\[webhooks.NAME\]"),
        ({"webhooks": HOOK}, r"\[webhooks.NAME\]"),
    ],
)
def test_bad_settings_name_their_key_and_no_secret(written, message):
    with pytest.raises(InputError, match=message) as refusal:
        build_site(written, None)
    assert "hunter2" not in str(refusal.value)


def test_the_signature_is_that_of_the_specifications_example():
    key = WebhookSettings(
        **HOOK | {"secret": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}
    ).signing_key()
    signed = webhooks.signature(
        key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, '{"test": 2432232314}'
    )
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_stopping_in_the_middle_of_a_backlog_repeats_nothing(box):
    box.work(30)
    with WebhookReceiver() as receiver:
        with posting(box, receiver.url):
            while not receiver.seqs:
                time.sleep(0.001)
        assert receiver.seqs == list(range(1, len(receiver.seqs) + 1))
