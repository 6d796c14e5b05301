"""The `workface check` command."""

from service.cli.options import DataDir, SiteFile


def check(data_dir: DataDir = None, config: SiteFile = None) -> None:
    """Check the store for damage and wrong dates, even while the service runs.

    It checks the file, the numbering, overlaps and the running totals.
    """
    from capture.errors import InputError
    from service.domain.site_file import load_site
    from service.store import Store
    from service.store.check import find_faults, find_wrong_dates

    with Store(data_dir or load_site(config).data_dir, for_reading=True) as store:
        if faults := find_faults(store):
            raise InputError(f"{store.path} is damaged: {'; '.join(faults)}. Restore a backup.")
        if misdated := find_wrong_dates(store):
            raise InputError(
                f"{store.path} was written under a wrong clock: {'; '.join(misdated)}. Check this "
                "machine's clock. If it is right, `workface serve` corrects the dates that it can; "
                "erase the rest with `workface erase`, from tomorrow on."
            )
        print(f"{store.path} is sound, up to event {store.hello().newest_seq}.")
