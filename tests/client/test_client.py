import ast
import contextlib
import re
import shutil
import signal
import subprocess
import sys
import threading
from datetime import date, datetime, timedelta, timezone
from itertools import islice
from pathlib import Path

import pytest
from websockets.sync.server import serve as serve_sockets

from harness.client_shapes import SHAPES, source_text
from harness.serving import ROOT, serve, write_crew_track
from harness.stored_events import one_of_each, segment
from service.store import Store
from workface_client import Client, Refused, Unavailable


def test_it_installs_alone_from_a_git_url_and_the_manuals_example_follows_a_restart(tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    if uv is None:
        pytest.skip("needs the uv that ./run installs")
    shutil.copytree(ROOT / "client", tmp_path / "repository/client")
    git = ["git", "-C", tmp_path / "repository", "-c", "user.name=a", "-c", "user.email=a@b"]
    url = f"git+{(tmp_path / 'repository').as_uri()}#subdirectory=client"
    for command in (
        [*git, "init"],
        [*git, "add", "client"],
        [*git, "commit", "--no-gpg-sign", "--message", "client"],
        [
            uv,
            "pip",
            "install",
            "--system-certs",
            "--python",
            sys.executable,
            "--target",
            "site",
            url,
        ],
    ):
        subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)
    installed = {path.name.partition("-")[0] for path in tmp_path.glob("site/*.dist-info")}
    assert installed == {"workface_client", "websockets"}
    assert sum(path.stat().st_size for path in tmp_path.glob("site/**/*")) < 3e6
    assert (tmp_path / "site/workface_client/py.typed").exists()

    (tmp_path / "site/service.py").write_text("raise SystemExit('a user has one of that name')")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.DOTALL)[1]
    arguments = (write_crew_track(tmp_path / "crew.npz", 60), "--data-dir", tmp_path / "data")
    with contextlib.ExitStack() as cleanup:
        with serve(*arguments, "--speed", 3) as server:
            # -S and -E: with none of this environment's packages.
            command = [sys.executable, "-SEuc", example.replace(":8000", f":{server.port}")]
            reader = subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, cwd=tmp_path / "site"
            )
            cleanup.enter_context(reader)
            cleanup.callback(reader.kill)
            lines = [reader.stdout.readline()]
            server.stop(signal.SIGKILL)
        with serve(*arguments, "--speed", 0, "--port", server.port) as server:
            server.wait_finished()
            stored = server.stored_events()
            lines += islice(reader.stdout, len(stored) - 1)
        # Another store at the same address is read from its start.
        with serve(
            write_crew_track(tmp_path / "new.npz", 6), "--speed", 0, "--port", server.port
        ) as server:
            lines.append(reader.stdout.readline())
            stored += server.stored_events()[:1]
    assert lines == [f"{e['seq']} 1 {e['segment']['activity']}\n" for e in stored]


def test_a_token_and_a_certificate_are_used_and_wrong_ones_are_not_retried(tmp_path):
    guarded = {"WORKFACE_SERVER__ALLOWED_HOSTS": '["localhost"]', "WORKFACE_SERVER__TLS": "true"}
    track = write_crew_track(tmp_path / "crew.npz", 6)
    with serve(track, "--data-dir", tmp_path, "--speed", 0, env=guarded) as server:
        token = (tmp_path / "viewer.token").read_text().strip()
        certificate = tmp_path / "certificate.pem"
        client = Client(server.url, token=token, certificate=certificate)
        assert next(client.events(passing=True))["type"] == "hello"
        with pytest.raises(Refused, match="token is wrong"):
            next(Client(server.url, token="mistyped", certificate=certificate).events())
        with pytest.raises(Refused, match="certificate"):
            next(Client(server.url, token=token).events())
        for path in ("/api/v1/teach", "/api/v1/setup/hours"):
            answer = server.http.get(path, headers={"Authorization": f"Bearer {token}"})
            assert answer.status_code == 403


def test_the_routes_give_what_the_service_holds(tmp_path):
    with Store(tmp_path, durable=False) as store:
        store.append([*one_of_each(), *(segment(t, t + 1, source="a & b") for t in range(1100))])
    with serve(
        write_crew_track(tmp_path / "bay.npz", 2), "--data-dir", tmp_path, "--speed", 0
    ) as server:
        server.wait_finished()
        client = Client(f"{server.url}/")
        assert list(client.stored_events()) == server.stored_events()
        assert [e["type"] for e in client.stored_events(["gap", "alert"])] == [
            "gap",
            "alert",
            "alert",
        ]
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
    with pytest.raises(Unavailable):
        client.download("export/cycles.csv", saved)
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
