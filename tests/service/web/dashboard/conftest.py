import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from harness.chromium import chromium
from harness.serving import PATIENCE_S, serve, write_crew_track
from service.store import Store
from tests.service.reports import known
from tests.service.web.dashboard.actions import strict_page

expect.set_options(timeout=PATIENCE_S * 1000)


# Playwright keeps an event loop running in this thread, so it must end before other tests start.
@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def errors():
    """What the page complained of. A test that expects some removes them."""
    return []


@pytest.fixture
def page(browser, errors):
    with strict_page(browser, errors) as page:
        yield page


@pytest.fixture(scope="package")
def other_site(tmp_path_factory):
    """A folder, and the origin that serves it."""
    folder = tmp_path_factory.mktemp("other_site")
    (folder / "favicon.ico").touch()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="package")
def known_server(tmp_path_factory, other_site):
    """The known morning, a day of hostile names, and a short recording."""
    folder = tmp_path_factory.mktemp("known")
    with Store(folder, durable=False) as store:
        known.fill(store)
        known.fill_with_hostile_names(store)
    (folder / "site.toml").write_text(
        f'{known.SITE_FILE}[server]\nallowed_origins = ["{other_site[1]}"]'
    )
    track = write_crew_track(folder / "short.npz", 3)
    with serve(track, "--data-dir", folder, "--speed", 0) as server:
        server.wait_finished()
        yield server
