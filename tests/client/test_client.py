"""Installing the client and following a restart are in service/publish/test_outages.py."""

import ast
import socket
import threading
from datetime import date, datetime, timedelta, timezone
from itertools import islice

import pytest
from websockets.sync.server import serve as serve_sockets

from harness.client_shapes import SHAPES, source_text
from harness.serving import serve, write_crew_track
from harness.stored_events import one_of_each, segment
from service.store import Store
from workface_client import Client, Refused, Unavailable

GUARDED = {"WORKFACE_SERVER__ALLOWED_HOSTS": '["localhost"]', "WORKFACE_SERVER__TLS": "true"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Store(folder, durable=False) as store:
        store.append([*one_of_each(), *(segment(t, t + 1, source="a & b") for t in range(1100))])
    track = write_crew_track(folder / "bay.npz", 2)
    with serve(track, "--data-dir", folder, "--speed", 0, env=GUARDED) as server:
        server.token = (folder / "viewer.token").read_text().strip()
        server.certificate = folder / "certificate.pem"
        server.http.headers["Authorization"] = f"Bearer {server.token}"
        server.wait_finished()
        yield server


@pytest.fixture
def client(server):
    return Client(f"{server.url}/", token=server.token, certificate=server.certificate)


def test_a_token_and_a_certificate_are_used_and_wrong_ones_are_not_retried(server, client):
    assert next(client.events(passing=True))["type"] == "hello"
    with pytest.raises(Refused, match="token is wrong"):
        next(Client(server.url, token="mistyped", certificate=server.certificate).events())
    with pytest.raises(Refused, match="certificate"):
        next(Client(server.url, token=server.token).events())
    for path in ("/api/v1/teach", "/api/v1/setup/hours"):
        assert server.http.get(path).status_code == 403


def test_the_routes_give_what_the_service_holds(server, client, tmp_path):
    newest = next(client.events(passing=True))["hello"]["newest_seq"]
    assert list(client.stored_events()) == list(islice(client.events(after=0), newest))
    assert [e["type"] for e in client.stored_events(["gap", "alert"])] == ["gap", "alert", "alert"]
    assert list(client.segments(source="a & b")) == server.segments(source="a & b")
    tokyo = datetime(2027, 1, 4, 17, 18, tzinfo=timezone(timedelta(hours=9)))
    assert len(list(client.segments(start=tokyo, end=date(2027, 1, 5), source="a & b"))) == 20
    assert client.summary(source="north") == server.get("/api/v1/summary", source="north")
    assert client.crew_balance(source="north")["lanes"][0]["worker"] == 1
    assert client.floor_map("bay")["cells"]
    assert client.comparison((None, tokyo), start=tokyo)["changes"]
    assert (client.status()["sources"][0]["name"], client.workers()) == ("bay", [])
    assert "walk" in client.model()["activities"]
    client.download("export/cycles.csv", saved := tmp_path / "cycles.csv")
    with pytest.raises(Refused, match="404"):
        client.boxes()
    with pytest.raises(Refused, match="choose from segment"):
        next(client.stored_events("goals"))
    with socket.socket() as deaf, pytest.raises(Unavailable):
        deaf.bind(("127.0.0.1", 0))
        Client(f"http://127.0.0.1:{deaf.getsockname()[1]}").download("export/cycles.csv", saved)
    assert "fetch" in saved.read_text() and not list(tmp_path.glob("*.part"))


def test_the_stream_waits_out_a_proxys_error_and_follows_no_redirect():
    statuses, asked = iter([502, 302, 404]), []

    def answer(connection, request):
        asked.append(request.path.partition("?")[0])
        response = connection.respond(next(statuses), "")
        response.headers["Location"] = "/login"
        return response

    with serve_sockets(None, "127.0.0.1", 0, process_request=answer) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with pytest.raises(Refused, match="HTTP 302"):
            next(Client(f"http://127.0.0.1:{proxy.socket.getsockname()[1]}").events())
    assert asked == ["/api/v1/stream"] * 2


def test_the_clients_types_are_the_services():
    """If this fails, run `python -m harness.client_shapes`."""
    assert ast.dump(ast.parse(SHAPES.read_text())) == ast.dump(ast.parse(source_text()))
