"""Who may see the pictures in a report."""

from fastapi.testclient import TestClient

from harness.stored_events import segment
from service.domain.site import Site
from service.runtime.supervision.service import Service
from service.store import Store
from service.web.api.access import Access
from service.web.api.tokens import Tokens
from service.web.app import create_app


def test_only_an_admins_report_holds_stills(tmp_path, monkeypatch):
    monkeypatch.setattr(Service, "still", lambda *_: b"jpeg")
    with Store(tmp_path, durable=False) as store:
        store.append([segment(0, 600, activity="idle")])
        service, tokens = Service(Site(), store), Tokens(tmp_path)
        app = create_app(service, Access(service.site.server, tokens, "test"))
        with TestClient(app, "http://127.0.0.1") as http:
            for role in ("admin", "viewer"):
                login = {"Authorization": f"Bearer {tokens.token(role)}"}
                page = http.get("/api/v1/report.html", headers=login)
                assert page.status_code == 200
                assert ("data:image/jpeg" in page.text) == (role == "admin")
