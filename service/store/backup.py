"""Copies a data folder, beside a running service."""

import contextlib
import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from capture.errors import InputError
from service.domain.site_file import SAVED_SITE, load_site, read_site_text
from service.store.database import FILE_NAME, Store, Transaction
from service.store.scratch import scratch_folder
from service.store.served import Served


def back_up(
    store: Store,
    target: Path,
    site_file: Path | None = None,
    copy_more: Callable[[Path, Path], None] | None = None,
) -> None:
    """Copy the store as of one instant, with site, models and labels, but no tokens or keys.

    Hidden files are left out. `copy_more`, given the data folder and the copy, may add some.
    """
    folder = store.path.parent.resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new folder for the backup.")
    if target.resolve().is_relative_to(folder):
        raise InputError(f"{target} is inside the data folder. Name a folder on another disk.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Built beside its place and then renamed, so that a backup that exists is whole.
    with scratch_folder(".backup-", target.parent) as scratch:
        draft = scratch / "draft"
        # A data folder that is a disk of its own has a lost+found, which only root may read.
        left_out = shutil.ignore_patterns(
            f"{FILE_NAME}*", "*.lock", "*.token", "*.pem", ".*", "lost+found"
        )
        try:
            shutil.copytree(folder, draft, ignore=left_out)
            draft.chmod(0o700)
            if copy_more:
                copy_more(folder, draft)
            _gather_site(store, site_file, draft)
            with contextlib.closing(sqlite3.connect(draft / FILE_NAME)) as copy:
                store.copy_to(copy)
                # Once restored it gives out the original's later numbers again, for other events.
                with copy:
                    # So that a hub knows the restored box for the one whose history it holds.
                    first_id = store.get("first_store_id", str) or store.id
                    Transaction(copy).put("first_store_id", first_id)
                    Transaction(copy).put("store_id", secrets.token_hex(16))
                    Served(time_zone=Served.of(store).time_zone).note(Transaction(copy))
        except (sqlite3.Error, shutil.Error) as error:
            raise InputError(
                f"The backup failed: {error}. Check the room in {target.parent}."
            ) from None
        # A backup's disk is often pulled out as soon as the command returns.
        for path in (*draft.rglob("*"), draft):
            _sync(path)
        os.replace(draft, target)
    _sync(target.parent)


def _gather_site(store: Store, site_file: Path | None, draft: Path) -> None:
    """Copy the site file and the model in use into the backup, wherever they lie."""
    served, folder = Served.of(store), store.path.parent.resolve()
    model = served.model or (site_file and load_site(site_file).model)
    if site_file := site_file or served.present_site_file:
        shutil.copyfile(site_file, draft / SAVED_SITE)
    if not (model and model.exists()):
        return
    if (model := model.resolve()).is_relative_to(folder):
        name = model.relative_to(folder)
    else:
        shutil.copy(model, draft / (name := Path(f"served-{model.name}")))
    saved = draft / SAVED_SITE
    # A site file that is half edited must not cost the backup.
    with contextlib.suppress(InputError, TOMLKitError):
        site = tomlkit.parse(read_site_text(saved) if saved.exists() else "")
        site["model"] = str(name)
        saved.write_text(tomlkit.dumps(site), "utf-8")


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder, and flushes only what is open for writing
    file = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)
