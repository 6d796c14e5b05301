"""The site's certificate, or one that the box makes for itself."""

import datetime
import ipaddress
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from capture.errors import InputError
from service.domain.files import write_private
from service.domain.site import ServerSettings
from service.web.api.access import own_names

if TYPE_CHECKING:
    from cryptography import x509


def tls_files(settings: ServerSettings, folder: Path) -> tuple[Path, Path | None]:
    """The certificate and its key, checked to work together."""
    certificate, key = settings.certificate, settings.private_key
    if certificate is None:
        certificate, key = folder / "certificate.pem", folder / "private-key.pem"
        if not (certificate.exists() and key.exists() and _names_all(certificate, settings)):
            _make_self_signed(certificate, key, settings)
    try:
        # The empty password keeps OpenSSL from prompting on a box with no keyboard.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"server.certificate: {certificate} cannot be used ({error.strerror}). Give a PEM "
            "certificate, and its unencrypted key as server.private_key."
        ) from None
    return certificate, key


def _entries(names: Iterable[str]) -> "list[x509.GeneralName]":
    from cryptography import x509

    def entry(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name.encode("idna").decode())

    return list(map(entry, sorted(set(names) - {"0.0.0.0", "::"})))


def _names_all(certificate_path: Path, settings: ServerSettings) -> bool:
    """Tell whether the certificate has every configured name. A container's own changes."""
    from cryptography import x509

    try:
        extensions = x509.load_pem_x509_certificate(certificate_path.read_bytes()).extensions
        named = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, x509.ExtensionNotFound):
        return False
    return set(_entries([*settings.allowed_hosts, settings.host])) <= set(named)


def _make_self_signed(certificate_path: Path, key_path: Path, settings: ServerSettings) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID

    names = {*own_names(), *settings.allowed_hosts, settings.host, "127.0.0.1", "::1"}
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Workface")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # Fixed dates: the box's clock may be wrong at first start, and nobody comes to renew.
        .not_valid_before(datetime.datetime(2020, 1, 1))
        .not_valid_after(datetime.datetime(2099, 1, 1))
        .add_extension(x509.SubjectAlternativeName(_entries(names)), False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    write_private(
        key_path,
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )
    write_private(certificate_path, certificate.public_bytes(pem))
