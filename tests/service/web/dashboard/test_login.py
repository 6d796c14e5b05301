"""Logging in and out in a real browser."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest
from playwright.sync_api import expect

from harness.serving import serve, write_crew_track


def test_a_viewer_logs_in_to_a_replay_from_years_ago(page, errors, tmp_path):
    track, data = write_crew_track(tmp_path / "old.npz", 5, start_s=1.5e9), tmp_path / "data"
    with serve(track, "--data-dir", data, "--speed", 0, "--host", "0.0.0.0") as server:
        page.goto(server.url)
        page.get_by_label("Token").fill(next(data.rglob("viewer.token")).read_text().strip())
        page.keyboard.press("Enter")
        expect(page.locator("#live-notice")).to_contain_text("The recording has ended")
        expect(page.locator("#live-clock")).to_contain_text("14 Jul 2017")
        expect(page.locator("#workers")).to_have_text("Not being watched.")
        expect(page.locator("nav a:visible")).to_have_text(["Live", "Analysis"])
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
    errors[:] = [error for error in errors if "401" not in error]


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """Two services on one host that ask for tokens, each with its admin's."""
    with contextlib.ExitStack() as running:
        services = {}
        for name in ("north", "south"):
            folder = tmp_path_factory.mktemp(name)
            arguments = write_crew_track(folder / f"{name}.npz", 2), "--data-dir", folder
            behind_a_proxy = {"WORKFACE_SERVER__ALLOWED_HOSTS": '["proxy.example"]'}
            server = running.enter_context(serve(*arguments, "--speed", 0, env=behind_a_proxy))
            services[name] = server, (folder / "admin.token").read_text().strip()
        yield services


@pytest.fixture
def proxy(two):
    """Passes /sites/NAME/... on to that service, without the path. Anything else is a 404."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(1 << 16)
            name = next((name for name in two if f" /sites/{name}/".encode() in head[:40]), None)
            if name is None:
                self.request.sendall(b"HTTP/1.0 404 Not Found\r\n\r\n")
                return
            head = head.replace(f"/sites/{name}".encode(), b"", 1)
            with socket.create_connection(("127.0.0.1", two[name][0].port)) as service:
                service.sendall(head.replace(b"Connection: keep-alive", b"Connection: close"))
                other = {service: self.request, self.request: service}
                with contextlib.suppress(OSError):
                    while data := (end := select.select([*other], [], [])[0][0]).recv(1 << 16):
                        other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/sites"
        server.shutdown()


def log_in(page, address, token):
    page.goto(address)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_be_hidden()


@pytest.mark.parametrize("told_apart_by", ["port", "proxy path"])
def test_two_services_on_one_host_keep_their_own_logins(page, errors, two, proxy, told_apart_by):
    north, south = (
        f"{server.url}/" if told_apart_by == "port" else f"{proxy}/{name}/"
        for name, (server, _) in two.items()
    )
    log_in(page, f"{north}api/v1/session", two["north"][1])
    expect(page.locator("body")).to_contain_text('"admin"')
    log_in(page, south, two["south"][1])
    expect(page.locator("#connection")).to_have_text("Connected")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(north)
    expect(page.locator("#connection")).to_have_text("Connected")
    # The browser looks for an icon for the bare JSON.
    errors[:] = [error for error in errors if "401" not in error and "404" not in error]


def test_a_link_from_another_site_finds_one_logged_in(page, errors, two):
    server, token = two["north"]
    log_in(page, server.url, token)
    page.goto(f'data:text/html,<a href="{server.url}/%23setup">Workface</a>')
    with page.expect_response(f"{server.url}/") as answer:
        page.get_by_role("link").click()
    assert answer.value.status == 200
    expect(page.locator("#setup-view")).to_be_visible()
    errors[:] = [error for error in errors if "401" not in error]
