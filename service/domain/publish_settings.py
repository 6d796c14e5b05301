"""The `[mqtt]` and `[webhooks.NAME]` tables of a site file."""

import base64
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from capture.settings import Settings
from service.domain.events import STORED_TYPES


class TlsSettings(Settings):
    """The certificates of a connection that this service opens."""

    ca_certificate: Path | None = None
    """Who signed the other end's certificate. By default, the system's authorities are trusted."""
    certificate: Path | None = None
    """For a server that asks its clients for one."""
    private_key: Path | None = None

    def check_certificates(self, *, encrypted: bool, scheme: str) -> None:
        if self.private_key and not self.certificate:
            raise ValueError("a private_key needs its certificate")
        if (self.ca_certificate or self.certificate) and not encrypted:
            raise ValueError(f"certificates need an address that starts with {scheme}://")


class BrokerLogin(TlsSettings):
    user: str | None = None
    password: SecretStr | None = None


class FeedSettings(TlsSettings):
    """Which stored events a destination gets."""

    types: tuple[str, ...] = Field(default=tuple(STORED_TYPES), min_length=1)
    backfill: bool = True
    """Whether a new destination also gets what was stored before it was added."""

    @field_validator("types")
    @classmethod
    def _are_stored_types(cls, types: tuple[str, ...]) -> tuple[str, ...]:
        if not set(types) <= STORED_TYPES.keys():
            raise ValueError(f"choose from {', '.join(STORED_TYPES)}")
        return types


def _split(url: str, schemes: tuple[str, str], advice: str) -> SplitResult:
    """Parse an address. The error leaves it out, since it may hold a secret."""
    try:
        address = urlsplit(url)
        host = (address.hostname or "").encode("idna")
        if address.scheme in schemes and host and address.port != 0 and url.isprintable():
            return address
    except ValueError:
        pass
    raise ValueError(advice)


class MqttSettings(FeedSettings, BrokerLogin):
    url: str | None = None
    """`mqtts://HOST:PORT`, or `mqtt://HOST:PORT` without encryption. By default nothing is sent."""
    prefix: str = Field(default="workface", max_length=200)
    """The first levels of every topic. Boxes that share a broker need one each."""
    protocol: Literal["5", "3.1.1"] = "5"
    """Only with MQTT 5 does a broker say that it refused a message."""

    @field_validator("url")
    @classmethod
    def _is_a_bare_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        advice = (
            "write mqtts://HOST:PORT or mqtt://HOST:PORT; user and password have their own keys"
        )
        address = _split(url.strip(), ("mqtt", "mqtts"), advice)
        if "@" in address.netloc or address.path.strip("/") or address.query or address.fragment:
            raise ValueError(advice)
        return f"{address.scheme}://{address.netloc}"

    @field_validator("prefix")
    @classmethod
    def _is_a_topic(cls, prefix: str) -> str:
        prefix = prefix.rstrip("/")
        if prefix[:1] in ("", "$") or set(prefix) & set("+#") or not prefix.isprintable():
            raise ValueError("write a topic with no +, # or leading $, such as workface/north")
        return prefix

    @field_validator("protocol", mode="before")
    @classmethod
    def _takes_a_bare_number(cls, protocol: object) -> object:
        return "5" if protocol == 5 else protocol

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.password and not self.user:
            raise ValueError("a password needs its user")
        self.check_certificates(encrypted=not (self.url or "").startswith("mqtt:"), scheme="mqtts")
        return self


class WebhookSettings(FeedSettings):
    url: SecretStr
    """Many receivers keep a token in their address."""
    secret: SecretStr = Field(min_length=16)
    """Signs each request. `whsec_` marks one that is written in Base64."""

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value().strip()
        _split(text, ("http", "https"), "write an address such as https://erp.example/workface")
        return SecretStr(text)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        self.check_certificates(encrypted=self.address.scheme == "https", scheme="https")
        self.signing_key()
        return self

    @property
    def address(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())

    def signing_key(self) -> bytes:
        secret = self.secret.get_secret_value()
        if not secret.startswith("whsec_"):
            return secret.encode()
        # The specification's own libraries also take it without padding.
        text = secret.removeprefix("whsec_").rstrip("=")
        try:
            return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        except ValueError:
            raise ValueError("a secret that starts with whsec_ must go on in Base64") from None


def _are_named_tables(written: object) -> object:
    if isinstance(written, dict) and all(isinstance(t, dict | Settings) for t in written.values()):
        return written
    raise ValueError(
        "give each webhook a heading with a name of your choice, as in [webhooks.NAME]"
    )


Webhooks = Annotated[dict[str, WebhookSettings], BeforeValidator(_are_named_tables)]
