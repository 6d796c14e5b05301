"""The two tokens, and the logins that stand for them."""

import hmac
import secrets
import time
from pathlib import Path
from typing import Literal

from service.domain.files import write_private

Role = Literal["viewer", "admin"]
ROLES: tuple[Role, ...] = ("admin", "viewer")
LOGIN_LIFE_S = 30 * 86400


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Tokens:
    """Reads its files at each check, so that a renewed token takes effect at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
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
        return self._signed(role, str(int(time.time()) + LOGIN_LIFE_S))

    def role_of_login(self, given: str) -> Role | None:
        expiry = given.partition(".")[0]
        for role in ROLES:
            if self.token(role) and _same(given, self._signed(role, expiry)):
                return role if time.time() < int(expiry) else None
        return None

    def _signed(self, role: Role, expiry: str) -> str:
        signature = hmac.digest(self.token(role).encode(), f"{role} {expiry}".encode(), "sha256")
        return f"{expiry}.{signature.hex()}"
