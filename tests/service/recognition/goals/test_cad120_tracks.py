import numpy as np

from harness.cad120_tracks import kind_of, track_of


def test_the_evidence_knows_nothing_of_later_frames_or_of_objects_not_yet_seen(shared_data):
    for path in sorted((shared_data / "tracks" / "cad120").glob("*.npz"))[::8]:
        with np.load(path) as video:
            t, boxes, names = video["t"], video["boxes"], video["box_names"]
        whole = track_of(t, boxes, names).evidence
        body = np.isin([kind_of(name) for name in names], ["head", "hand"])
        for stop in (1, 20, len(t) // 2):
            seen = body | ~np.isnan(boxes[:stop, :, 0]).all(axis=0)
            so_far = track_of(t[:stop], boxes[:stop, seen], names[seen]).evidence
            np.testing.assert_allclose(so_far, whole[:stop], atol=1e-5)
