"""One real service bound beyond loopback, and reached through 127.0.0.1."""

import ssl

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from harness.serving import serve, write_crew_track
from service.web.api.access import FAILURES_A_MINUTE
from service.web.api.tokens import Tokens


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def exposed(tokens, tmp_path_factory):
    track = write_crew_track(tmp_path_factory.mktemp("track") / "north.npz", 5)
    arguments = (track, "--speed", 0, "--host", "0.0.0.0", "--data-dir", tokens)
    with serve(*arguments, env={"WORKFACE_LOG__LEVEL": "debug"}) as server:
        yield server
        assert not any(token(tokens, role) in server.log for role in ("admin", "viewer"))
        assert '"error"' not in server.log


@pytest.fixture
def server(exposed):
    exposed.http.cookies.clear()
    return exposed


def token(folder, role):
    return (folder / f"{role}.token").read_text().strip()


def bearer(folder, role):
    return {"Authorization": f"Bearer {token(folder, role)}"}


def test_tls_is_on_with_a_certificate_that_can_be_pinned(server, tokens):
    pinned = ssl.create_default_context(cafile=tokens / "certificate.pem")
    assert server.secure
    assert httpx.get(f"{server.url}/healthz", verify=pinned, trust_env=False).status_code == 200
    assert not any(path.stat().st_mode & 0o077 for path in tokens.glob("*.[tpd]*"))


def test_everything_but_health_needs_a_token(server, tokens):
    described = server.http.get("/openapi.json", headers=bearer(tokens, "viewer")).json()["paths"]
    open_paths = {"/healthz", "/api/v1/login", "/api/v1/logout"}
    for path in {*described, "/", "/docs", "/openapi.json", "/static/x", "/healthz/"} - open_paths:
        for method in ("GET", "POST", "OPTIONS"):
            assert server.http.request(method, path).status_code == 401, (method, path)
    page = server.http.get("/", headers={"Accept": "text/html"})
    assert (page.status_code, "Log in" in page.text) == (401, True)
    with pytest.raises(InvalidStatus, match="401"), server.stream():
        pass


def test_viewers_read_and_admins_do_the_rest(server, tokens):
    viewer, admin = bearer(tokens, "viewer"), bearer(tokens, "admin")
    assert server.http.get("/api/v1/segments", headers=viewer).status_code == 200
    assert server.http.put("/api/v1/anything", headers=viewer).status_code == 403
    assert server.http.get("/api/v1/preview?source=x", headers=viewer).status_code == 403
    assert server.http.get("/api/v1/preview?source=x", headers=admin).status_code == 404
    for foreign in ({"Host": "rebound.example"}, {"Origin": "https://other.example"}):
        assert server.http.get("/api/v1/status", headers=admin | foreign).status_code == 403


def test_a_browsers_websocket_sends_its_token_as_a_subprotocol(server, tokens):
    with server.stream(subprotocols=["workface", f"bearer.{token(tokens, 'viewer')}"]) as events:
        assert next(events)["type"] == "hello"


def test_a_login_lasts_until_its_token_is_renewed(server, tokens, workface):
    old = token(tokens, "viewer")
    cookie = server.http.post("/api/v1/login", json={"token": f" {old}\n"}).headers["set-cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "Secure", "SameSite=lax"))
    assert old not in cookie
    assert server.get("/api/v1/session") == {"role": "viewer", "login": True}
    with server.stream(additional_headers={"Cookie": cookie.partition(";")[0]}) as events:
        assert next(events)["type"] == "hello"
        printed = workface("token", "--renew", "--data-dir", tokens).stdout.strip()
        with pytest.raises(ConnectionClosedError, match="no longer valid"):
            list(events)
    assert old != printed == token(tokens, "viewer")
    assert server.http.get("/api/v1/session").status_code == 401


def test_signing_out_ends_every_copy_of_that_cookie_and_no_other_login(server, tokens):
    def log_in():
        answer = server.http.post("/api/v1/login", json={"token": token(tokens, "admin")})
        server.http.cookies.clear()
        return {"Cookie": answer.headers["set-cookie"].partition(";")[0]}

    ended, other = log_in(), log_in()
    assert server.http.post("/api/v1/logout", headers=ended).status_code == 204
    assert server.http.get("/api/v1/session", headers=ended).status_code == 401
    assert server.http.get("/api/v1/session", headers=other).status_code == 200
    after_a_restart = Tokens(tokens)
    roles = [after_a_restart.role_of_login(h["Cookie"].partition("=")[2]) for h in (ended, other)]
    assert roles == [None, "admin"]


def test_signing_out_holds_when_it_cannot_be_saved(tmp_path):
    tokens = Tokens(tmp_path)
    (tmp_path / ".signed-out").touch()
    tokens.sign_out(login := tokens.login("admin"))
    assert tokens.role_of_login(login) is None


def test_a_login_cannot_be_forged_or_outlive_its_date(tmp_path, monkeypatch):
    tokens = Tokens(tmp_path)
    name, signature = tokens.login("viewer").split(".")
    expiry, nonce = name.split("-")
    assert tokens.role_of_login(f"{name}.{signature}") == "viewer"
    assert tokens.role_of_login(f"{int(expiry) + 1}-{nonce}.{signature}") is None
    monkeypatch.setattr("time.time", lambda: int(expiry) + 1)
    assert tokens.role_of_login(f"{name}.{signature}") is None
    (tmp_path / "admin.token").write_text("")
    assert tokens.role_of_token("") is None


def test_guessing_is_cut_short_without_locking_out_a_token_holder(server, tokens):
    codes = [
        server.http.post("/api/v1/login", json={"token": f"gu\u00e9ss {n}"}).status_code
        for n in range(FAILURES_A_MINUTE + 1)
    ]
    assert codes == [401] * FAILURES_A_MINUTE + [429]
    assert server.http.get("/api/v1/status", headers=bearer(tokens, "admin")).status_code == 200
