"""The site's certificate, or one that the box makes for itself."""

import datetime
import ipaddress
import ssl
from pathlib import Path

from capture.errors import InputError
from service.api.access import own_names
from service.config import ServerSettings
from service.files import write_private


def tls_files(settings: ServerSettings, folder: Path) -> tuple[Path, Path | None]:
    """The certificate and its key, checked to work together."""
    certificate, key = settings.certificate, settings.private_key
    if certificate is None:
        certificate, key = folder / "certificate.pem", folder / "private-key.pem"
        if not (certificate.exists() and key.exists()):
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


def _make_self_signed(certificate_path: Path, key_path: Path, settings: ServerSettings) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID

    def entry(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name.encode("idna").decode())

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
        .add_extension(
            x509.SubjectAlternativeName(map(entry, sorted(names - {"0.0.0.0", "::"}))), False
        )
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
