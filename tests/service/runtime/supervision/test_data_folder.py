"""What a service leaves in its data folder for the commands that come after it."""

import os
import shutil
from datetime import datetime

import pytest

from capture.errors import InputError
from harness.serving import write_crew_track
from harness.stored_events import MONDAY_MS, segment
from service.cli.commands.erase import erase
from service.cli.commands.token import token
from service.default_model import DEFAULT_MODEL
from service.domain.service_settings import ServerSettings
from service.domain.site import Site
from service.domain.site_file import load_site
from service.runtime.supervision.service import Service
from service.runtime.teach.captured import note_captured
from service.runtime.teach.workspace import Workspace
from service.store import Store
from service.store.backup import back_up
from service.web.api.tls import tls_files
from service.web.api.tokens import Tokens

at = datetime.fromisoformat


def test_erase_reads_times_by_the_clock_that_the_service_ran_with(tmp_path):
    at_eight_utc, at_eight_in_tokyo = segment(0, 60), segment(-9 * 3600, -9 * 3600 + 60, worker=2)
    with Store(tmp_path, durable=False) as store:
        service = Service(Site(time_zone="Asia/Tokyo"), store)
        service.start()
        store.append([at_eight_utc, at_eight_in_tokyo])
        erase(at("2027-01-04T08:00"), at("2027-01-04T09:00"), yes=True, data_dir=tmp_path)
        assert store.events_after(0) == [(1, at_eight_utc)]
        service.change_site({"time_zone": "Europe/Berlin"})
        erase(at("2027-01-04T09:00"), at("2027-01-04T10:00"), yes=True, data_dir=tmp_path)
        assert list(store.all_segments()) == []


def test_a_backup_uses_its_own_copy_of_the_chosen_model(tmp_path):
    with Store(tmp_path / "data", durable=False) as store:
        shutil.copy(DEFAULT_MODEL, taught := tmp_path / "data" / "taught.npz")
        Service(Site(), store).switch_model(taught)
        back_up(store, tmp_path / "copy")
    assert load_site(tmp_path / "copy" / "site.toml").model == tmp_path / "copy" / "taught.npz"


def test_a_backup_brings_the_site_file_and_the_model_from_outside_the_folder(tmp_path):
    (site := tmp_path / "ours.toml").write_text('crew_size = 7\nmodel = "m.npz"\n[store]\n')
    shutil.copy(DEFAULT_MODEL, tmp_path / "m.npz")
    with Store(tmp_path / "data", durable=False) as store:
        Service(load_site(site), store, model_path=tmp_path / "m.npz").start()
        back_up(store, tmp_path / "copy")
    restored = load_site(tmp_path / "copy" / "site.toml")
    assert (restored.crew_size, restored.model.parent) == (7, tmp_path / "copy")
    assert restored.model.read_bytes() == DEFAULT_MODEL.read_bytes()


@pytest.mark.parametrize("model", [None, "m.npz"])
def test_a_half_edited_site_file_does_not_cost_the_backup(tmp_path, model):
    (site := tmp_path / "ours.toml").write_text("crew_size = 7")
    shutil.copy(DEFAULT_MODEL, tmp_path / "m.npz")
    with Store(tmp_path / "data", durable=False) as store:
        Service(load_site(site), store, model_path=model and tmp_path / model).start()
        site.write_text("crew_size =")
        back_up(store, tmp_path / "copy")
    assert (tmp_path / "copy" / "site.toml").read_text() == "crew_size ="
    assert (tmp_path / "copy" / "workface.db").exists()


def test_erase_reaches_the_tracks_that_teach_captured_in_the_period(tmp_path):
    workspace, track = Workspace(tmp_path / "teach"), write_crew_track(tmp_path / "a.npz", 3)
    with Store(tmp_path, durable=False) as store:
        for hour, name in enumerate(["eight", "nine"]):
            workspace.add_track(name, track.read_bytes())
            workspace.add_labels(f"sequence,start_s,end_s,activity\n{name},0,1,walk".encode())
            start_ms = MONDAY_MS + hour * 3_600_000
            note_captured(store, [name], start_ms, start_ms + 60_000)
        erase(at("2027-01-04T08:00"), at("2027-01-04T09:00"), yes=True, data_dir=tmp_path)
    assert [*workspace.track_paths()] == [each.sequence for each in workspace.labels()] == ["nine"]


def test_a_token_is_not_renewed_in_a_folder_that_has_none(tmp_path):
    with pytest.raises(InputError, match="holds no viewer token"):
        token(data_dir=tmp_path)
    Store(tmp_path).close()
    with pytest.raises(InputError, match="holds no viewer token"):
        token(renew=True, data_dir=tmp_path)
    token(data_dir=tmp_path)
    first = Tokens(tmp_path).token("viewer")
    token(renew=True, data_dir=tmp_path)
    assert Tokens(tmp_path).token("viewer") != first


def test_the_boxs_certificate_is_made_again_only_for_a_name_that_it_lacks(tmp_path):
    def certificate(*names):
        return tls_files(ServerSettings(allowed_hosts=names), tmp_path)[0].read_bytes()

    assert certificate("a.example") == certificate() != certificate("b.example")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_tokens_that_root_makes_or_renews_belong_to_the_services_user(tmp_path):
    os.chown(tmp_path, 1234, 1234)
    Tokens(tmp_path).renew("admin")
    assert {(f.stat().st_uid, f.stat().st_mode & 0o777) for f in tmp_path.iterdir()} == {
        (1234, 0o600)
    }
