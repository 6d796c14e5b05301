"""What a service leaves in its data folder for the commands that come after it."""

import os
import shutil

import pytest

from service.api.tokens import Tokens
from service.cli.commands.erase import erase
from service.config import Site, load_site
from service.recognition.model import DEFAULT_MODEL
from service.store import Store
from service.store.keeping import back_up
from service.supervision.service import Service
from tests.service.store.stored import segment


def test_erase_reads_times_by_the_clock_that_the_service_ran_with(tmp_path):
    at_eight_utc, at_eight_in_tokyo = segment(0, 60), segment(-9 * 3600, -9 * 3600 + 60, worker=2)
    with Store(tmp_path, durable=False) as store:
        service = Service(Site(time_zone="Asia/Tokyo"), store)
        service.start()
        store.append([at_eight_utc, at_eight_in_tokyo])
        erase("2027-01-04T08:00", "2027-01-04T09:00", yes=True, data_dir=tmp_path)
        assert store.events_after(0) == [(1, at_eight_utc)]
        service.change_site({"time_zone": "Europe/Berlin"})
        erase("2027-01-04T09:00", "2027-01-04T10:00", yes=True, data_dir=tmp_path)
        assert list(store.all_segments()) == []


def test_a_backup_uses_its_own_copy_of_the_chosen_model(tmp_path):
    with Store(tmp_path / "data", durable=False) as store:
        shutil.copy(DEFAULT_MODEL, taught := tmp_path / "data" / "taught.npz")
        Service(Site(), store).switch_model(taught)
        back_up(store, tmp_path / "copy")
    assert load_site(tmp_path / "copy" / "site.toml").model == tmp_path / "copy" / "taught.npz"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_tokens_that_root_makes_or_renews_belong_to_the_services_user(tmp_path):
    os.chown(tmp_path, 1234, 1234)
    Tokens(tmp_path).renew("admin")
    assert {(f.stat().st_uid, f.stat().st_mode & 0o777) for f in tmp_path.iterdir()} == {
        (1234, 0o600)
    }
