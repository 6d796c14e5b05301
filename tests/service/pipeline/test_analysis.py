"""Time in which the picture tells nothing becomes a gap, whichever command reads it."""

import pytest

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, CrewUpdate, Opened, Outage
from capture.settings import CameraSettings
from capture.sources.frames import SourceInfo
from harness.stored_events import MONDAY_MS
from service.default_model import DEFAULT_MODEL
from service.domain.events import from_ms
from service.domain.site import Site
from service.pipeline.analysis import BLIND, analyze_source
from service.recognition.model import load_model


def status(blind):
    return CaptureStatus(0, 0, 0, 0, 0, (), blind)


@pytest.mark.parametrize("epoch", [None, MONDAY_MS / 1000])
def test_frozen_and_blind_time_are_gaps_with_their_causes(epoch):
    messages = [Opened(SourceInfo(live=False, has_depth=False, started_at=epoch)), CrewUpdate(6)]
    messages += [Outage(4, "Frozen."), CrewUpdate(7), status(False), CrewUpdate(8)]
    messages += [Outage(9, None), CrewUpdate(9), status(True), CrewUpdate(10), status(False)]
    messages += [CrewUpdate(12), Outage(13, "Dead."), CrewUpdate(20)]
    job = CaptureJob(CameraSettings(source="bay.mp4"))
    gaps = analyze_source(job, messages, Site(), load_model(DEFAULT_MODEL)).events
    found = [(gap.start_s, gap.end_s, gap.reason) for gap in gaps]
    assert found == [(4, 9, "Frozen."), (10, 12, BLIND), (13, 20, "Dead.")]
    assert gaps[0].end == (epoch and from_ms(MONDAY_MS + 9000))
