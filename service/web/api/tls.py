"""The site's certificate, or one that the box makes and renews for itself.

Apple's systems refuse a server's certificate that lasts over 825 days, and a program's pinned copy
must work for good. So `certificate.pem` holds a short-lived certificate, and after it the box's own
authority, which never changes and can sign only for the box's names.
"""

import ipaddress
import ssl
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from capture.errors import InputError
from service.domain.events import to_ms
from service.domain.files import write_private
from service.domain.service_settings import ServerSettings
from service.runtime.supervision.clock import UNSET_CLOCK_MS
from service.web.api.access import own_names

LIFE = timedelta(days=820)
MARGIN = timedelta(days=30)
"""A certificate starts this long before it is made, and is renewed this long before its end."""
_PEM = serialization.Encoding.PEM
_Key = ec.EllipticCurvePrivateKey


def tls_files(settings: ServerSettings, folder: Path) -> tuple[Path, Path | None]:
    """Return the certificate and its key, checked to work together. The box's own is kept valid."""
    certificate, key = settings.certificate, settings.private_key
    if certificate is None:
        certificate, key = folder / "certificate.pem", folder / "private-key.pem"
        _keep_valid(certificate, key, folder / "authority-key.pem", settings)
    try:
        # The empty password keeps OpenSSL from prompting on a box with no keyboard.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"server.certificate: {certificate} cannot be used ({error.strerror}). Give a PEM "
            "certificate, and its unencrypted key as server.private_key."
        ) from None
    return certificate, key


def _keep_valid(path: Path, key_path: Path, signer_path: Path, settings: ServerSettings) -> None:
    now = datetime.now(UTC)
    try:
        chain = x509.load_pem_x509_certificates(path.read_bytes())
        names = list(chain[0].extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
        # Only names that were set count: a container's own is new each time, and pins must last.
        wanted = _entries([*settings.allowed_hosts, settings.host])
        if key_path.exists() and set(wanted) <= set(names):
            # Programs may have pinned one that has no authority, so it stays as it is.
            current = chain[0].not_valid_before_utc <= now < chain[0].not_valid_after_utc - MARGIN
            # By a clock that has lost its time, the new one would have expired for everyone else.
            current |= to_ms(now) < UNSET_CLOCK_MS
            if len(chain) > 1 and signer_path.exists() and not current:
                key, signer = _read_key(key_path), _read_key(signer_path)
                _write_chain(path, key, names, chain[1], signer, now)
            return
    except (FileNotFoundError, ValueError, x509.ExtensionNotFound):
        pass
    names = _entries([*own_names(), *settings.allowed_hosts, settings.host, "127.0.0.1", "::1"])
    path.unlink(missing_ok=True)  # so that a crash cannot leave it beside other keys
    key, signer = _new_key(key_path), _new_key(signer_path)
    _write_chain(path, key, names, _authority(signer, names), signer, now)


def _authority(key: _Key, names: Iterable[x509.GeneralName]) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Workface authority")])
    permitted = [
        x509.IPAddress(ipaddress.ip_network(str(each.value)))
        if isinstance(each, x509.IPAddress)
        else each
        for each in names
    ]
    signs_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    # Fixed dates, since the box's clock may be wrong at its first start.
    dates = datetime(2020, 1, 1), datetime(2099, 1, 1)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *dates)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
        .add_extension(signs_only, True)
        .add_extension(x509.NameConstraints(permitted, None), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .sign(key, hashes.SHA256())
    )


def _write_chain(
    path: Path,
    key: _Key,
    names: Iterable[x509.GeneralName],
    authority: x509.Certificate,
    signer: _Key,
    now: datetime,
) -> None:
    own = (
        x509.CertificateBuilder()
        .issuer_name(authority.subject)
        .subject_name(x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Workface box")]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - MARGIN)
        .not_valid_after(now - MARGIN + LIFE)
        .add_extension(x509.SubjectAlternativeName(names), False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
        .sign(signer, hashes.SHA256())
    )
    write_private(path, own.public_bytes(_PEM) + authority.public_bytes(_PEM))


def _entries(names: Iterable[str]) -> list[x509.GeneralName]:
    def entry(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name.encode("idna").decode())

    return list(map(entry, sorted(set(names) - {"0.0.0.0", "::"})))


def _new_key(path: Path) -> _Key:
    key = ec.generate_private_key(ec.SECP256R1())
    plain = serialization.NoEncryption()
    write_private(path, key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain))
    return key


def _read_key(path: Path) -> _Key:
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    if not isinstance(key, _Key):
        raise ValueError("not a key that the box made")
    return key
