"""The box's own certificate, checked in real handshakes."""

import contextlib
import shutil
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from service.domain.service_settings import ServerSettings
from service.web.api import tls


def shake_hands(files, pinned, name="localhost"):
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(*files)
    client = ssl.create_default_context(cafile=pinned)
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(back, there, server_hostname=name), server.wrap_bio(there, back, True)
    for end in ends * 2:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return x509.load_der_x509_certificate(ends[0].getpeercert(binary_form=True))


@pytest.mark.parametrize("made_days_ago", [0, 800, 3000, -400])
def test_it_is_within_apples_limit_and_a_pin_outlasts_renewal(tmp_path, monkeypatch, made_days_ago):
    class Then(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - timedelta(days=made_days_ago)

    with monkeypatch.context() as earlier:
        earlier.setattr(tls, "datetime", Then)
        pinned = shutil.copy(tls.tls_files(ServerSettings(), tmp_path)[0], tmp_path / "pinned")
    served = shake_hands(tls.tls_files(ServerSettings(), tmp_path), pinned, "127.0.0.1")
    assert served.not_valid_after_utc - served.not_valid_before_utc <= timedelta(days=825)
    assert served.not_valid_after_utc > datetime.now(UTC) + timedelta(days=700)


def test_a_clock_that_has_lost_its_time_does_not_replace_a_good_one(tmp_path, monkeypatch):
    class Unset(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(1970, 1, 2, tzinfo=zone)

    good = tls.tls_files(ServerSettings(), tmp_path)[0].read_bytes()
    monkeypatch.setattr(tls, "datetime", Unset)
    assert tls.tls_files(ServerSettings(), tmp_path)[0].read_bytes() == good


def test_whoever_trusts_the_box_trusts_it_for_its_own_names_only(tmp_path):
    path, key_path = tls.tls_files(ServerSettings(), tmp_path)
    pinned, authority = tmp_path / "pinned", x509.load_pem_x509_certificates(path.read_bytes())[1]
    shutil.copy(path, pinned)
    key, signer = tls._read_key(key_path), tls._read_key(tmp_path / "authority-key.pem")
    names = [x509.DNSName("other.example")]
    tls._write_chain(path, key, names, authority, signer, datetime.now(UTC))
    with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree"):
        shake_hands((path, key_path), pinned, "other.example")


def test_one_from_before_there_was_an_authority_is_kept_for_its_pins(tmp_path):
    path, _ = tls.tls_files(ServerSettings(), tmp_path)
    alone = x509.load_pem_x509_certificate(path.read_bytes()).public_bytes(tls._PEM)
    path.write_bytes(alone)
    (tmp_path / "authority-key.pem").unlink()
    assert tls.tls_files(ServerSettings(), tmp_path)[0].read_bytes() == alone
