"""The `[server]`, `[store]` and `[log]` tables of a site file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from capture.settings import Settings


def _check_origin(origin: str) -> str:
    scheme, _, host = origin.lower().removesuffix("/").partition("://")
    if scheme not in ("http", "https") or not host or set(host) & set("/*@ "):
        raise ValueError("write a scheme and a host with no path, such as https://board.example")
    # Browsers leave out the scheme's own port.
    return f"{scheme}://{host.removesuffix(':443' if scheme == 'https' else ':80')}"


def _check_host_name(name: str) -> str:
    if not name or set(name) & set("/*@: "):
        raise ValueError("write a bare name with no scheme or port, such as workface.example")
    return name.lower()


class ServerSettings(Settings):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    allowed_origins: tuple[Annotated[str, AfterValidator(_check_origin)], ...] = ()
    """Other sites whose pages may read the API."""
    allowed_hosts: tuple[Annotated[str, AfterValidator(_check_host_name)], ...] = ()
    """Other names by which the box is reached, as through a proxy. Any makes tokens required."""
    tls: bool | None = None
    """By default, on when bound beyond loopback or given a certificate."""
    certificate: Path | None = None
    private_key: Path | None = None
    """Needed unless the certificate's file holds it too."""
    max_subscribers: int = Field(default=1000, ge=1, le=100_000)

    @model_validator(mode="after")
    def _key_has_its_certificate(self) -> Self:
        if self.private_key and not self.certificate:
            raise ValueError("a private_key needs its certificate")
        return self


class StoreSettings(Settings):
    data_dir: Path | None = None
    retention_days: float | None = Field(default=None, gt=0, le=36_500)
    """Events and positions older than this are deleted. By default nothing is."""

    @field_validator("retention_days", mode="before")
    @classmethod
    def _is_not_a_switch(cls, written: object) -> object:
        if isinstance(written, bool):  # `true` would count as one day
            raise ValueError("should be a number of days")
        return written


class LogSettings(Settings):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] | None = None
    """By default, text on a terminal and JSON lines elsewhere."""
