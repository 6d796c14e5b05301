from service.cli.options import DataDir, SiteFile


def check(data_dir: DataDir = None, config: SiteFile = None) -> None:
    """Check the store for damage, even while the service runs."""
    from capture.errors import InputError
    from service.domain.site_file import load_site
    from service.store import Store
    from service.store.check import find_faults

    with Store(data_dir or load_site(config).data_dir, exclusive=False) as store:
        if faults := find_faults(store):
            raise InputError(f"{store.path} is damaged: {'; '.join(faults)}. Restore a backup.")
        print(f"{store.path} is sound, up to event {store.hello().newest_seq}.")
