"""The `[fleet]` table of a site file."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from service.domain.publish_settings import BrokerLogin

BOX_NAME = re.compile(r"[\w-]{1,64}")
"""It becomes part of a NATS subject, where dots, blanks and wildcards have meanings."""
_ADDRESS = re.compile(r"(nats|tls)://([\w.-]+|\[[0-9a-fA-F:]+\])(:(?P<port>\d{1,5}))?")


class FleetSettings(BrokerLogin):
    broker: str | None = None
    """`tls://HOST:PORT`, or `nats://HOST:PORT` without encryption. By default nothing is sent."""
    box: str | None = None
    """This box's name at the hub."""
    heartbeat_s: float = Field(2.0, ge=0.05, le=600)
    """How often a box reports. Longer saves traffic, and the hub lags and notices silence later."""

    @field_validator("broker")
    @classmethod
    def _is_a_bare_address(cls, broker: str | None) -> str | None:
        if broker is None:
            return None
        address = _ADDRESS.fullmatch(broker.strip().removesuffix("/"))
        if address is None or int(address["port"] or 0) > 65535:
            raise ValueError(
                "write tls://HOST:PORT or nats://HOST:PORT; user and password have their own keys"
            )
        return address[0]

    @field_validator("box")
    @classmethod
    def _is_a_subject_token(cls, box: str | None) -> str | None:
        if box is not None and not BOX_NAME.fullmatch(box):
            raise ValueError("use up to 64 letters, digits, - and _")
        return box

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("give both user and password, or neither")
        self.check_certificates(encrypted=self.uses_tls or not self.broker, scheme="tls")
        return self

    @property
    def uses_tls(self) -> bool:
        return (self.broker or "").startswith("tls:")
