"""What the service knows of a camera, for the commands that use it while the service is stopped."""

from dataclasses import replace
from pathlib import Path

from capture.runtime.job import CaptureJob
from capture.sources import is_live, source_name


def with_stored_place(job: CaptureJob, data_dir: Path) -> CaptureJob:
    """Add the site frame in which the zones were drawn, so that a moved camera is noticed."""
    if not (is_live(job.camera) and job.camera.zones):
        return job
    # Here, since a recording is analysed without the store.
    from service.store.database import FILE_NAME, Store
    from service.store.sources import load_source

    if not (data_dir / FILE_NAME).exists():
        return job
    with Store(data_dir, for_reading=True) as store:
        record = load_source(store, source_name(job.camera))
    return replace(job, camera_to_site=record.camera_to_site, fingerprint=record.fingerprint)
