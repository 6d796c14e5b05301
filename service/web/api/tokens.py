"""The two tokens, and the logins that stand for them."""

import contextlib
import hmac
import logging
import secrets
import time
from pathlib import Path
from typing import Literal

from service.domain.files import write_private

log = logging.getLogger(__name__)

Role = Literal["viewer", "admin"]
ROLES: tuple[Role, ...] = ("admin", "viewer")
LOGIN_LIFE_S = 30 * 86400
_SIGNED_OUT = ".signed-out"
_REMEMBERED_S = 1000 * 86400


def _expiry(login_name: str) -> int:
    return int(login_name.partition("-")[0])


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Tokens:
    """Reads its files at each check, so that a renewed token takes effect at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._signed_out: set[str] = set()
        for role in ROLES:
            if not self.token(role):
                self.renew(role)

    def token(self, role: Role) -> str:
        try:
            return (self.folder / f"{role}.token").read_text().strip()
        except FileNotFoundError:
            return ""

    def renew(self, role: Role) -> None:
        write_private(self.folder / f"{role}.token", f"{secrets.token_urlsafe(32)}\n".encode())

    def role_of_token(self, given: str) -> Role | None:
        return next((role for role in ROLES if given and _same(given, self.token(role))), None)

    def login(self, role: Role) -> str:
        """A cookie's value. It does not reveal the token, and dies with it."""
        return self._signed(role, f"{int(time.time()) + LOGIN_LIFE_S}-{secrets.token_hex(16)}")

    def role_of_login(self, given: str) -> Role | None:
        name = given.partition(".")[0]
        for role in ROLES:
            if self.token(role) and _same(given, self._signed(role, name)):
                ended = name in self._signed_out or (self.folder / _SIGNED_OUT / name).exists()
                return None if ended or _expiry(name) <= time.time() else role
        return None

    def sign_out(self, given: str) -> None:
        """End a login for good, in every browser that has a copy of its cookie."""
        if self.role_of_login(given) is None:
            return
        self._signed_out.add(name := given.partition(".")[0])
        marks = self.folder / _SIGNED_OUT
        try:
            marks.mkdir(mode=0o700, exist_ok=True)
            (marks / name).touch()  # empty, so that it seldom needs room
        except OSError as error:
            log.warning(
                "A sign-out could not be saved (%s), so it holds only until a restart. "
                "`workface token --renew` ends a token's logins for good.",
                error.strerror,
            )
            return
        for mark in marks.iterdir():
            # Long after its end, so that a clock that is wrong for a while brings none back.
            with contextlib.suppress(ValueError, OSError):
                if _expiry(mark.name) < time.time() - _REMEMBERED_S:
                    mark.unlink()

    def _signed(self, role: Role, name: str) -> str:
        signature = hmac.digest(self.token(role).encode(), f"{role} {name}".encode(), "sha256")
        return f"{name}.{signature.hex()}"
