"""Each sample is written here, after the tool's own documentation or source."""

import json

import pytest

from capture.errors import InputError
from service.recognition.labels import read_labels

EXPECTED = [("bay 1", 1.0, 2.5, "walk"), ("bay 1", 2.5, 4.0, "pick_up")]


def read(folder, content, **options):
    (path := folder / "saved").write_text(
        content if isinstance(content, str) else json.dumps(content)
    )
    return read_labels(path, ["bay 1", "bay 2"], **options)


def spans(labels):
    return [(x.sequence, x.start_s, x.end_s, x.activity) for x in labels]


def elan(*tiers):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{1500 * n}"/>' for n in range(3))
    return (
        '<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT FORMAT="3.0">'
        '<HEADER TIME_UNITS="milliseconds">'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/clips/sound.wav" MIME_TYPE="audio/x-wav"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/clips/bay%201.mp4" MIME_TYPE="video/mp4" '
        f'TIME_ORIGIN="1000"/></HEADER><TIME_ORDER>{slots}</TIME_ORDER>{"".join(tiers)}'
        "</ANNOTATION_DOCUMENT>"
    )


def tier(name, texts, parent=None, extra=""):
    annotations = ""
    for n, text in enumerate(texts):
        tag, link = "ALIGNABLE_ANNOTATION", f'TIME_SLOT_REF1="t{n}" TIME_SLOT_REF2="t{n + 1}"'
        if parent:
            tag, link = "REF_ANNOTATION", f'ANNOTATION_REF="{parent}{n}"'
        annotations += (
            f'<ANNOTATION><{tag} ANNOTATION_ID="{name}{n}" {link}>'
            f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></{tag}></ANNOTATION>"
        )
    extra += f' PARENT_REF="{parent}"' if parent else ""
    return f'<TIER TIER_ID="{name}" {extra}>{annotations}</TIER>'


def test_elan(tmp_path):
    both = ["Walk", "Pick up"]
    labels = read(tmp_path, elan(tier("default", both, extra='PARTICIPANT="p1"'), tier("x", [""])))
    assert spans(labels) == EXPECTED and labels[0].subject == "p1"
    tiers = tier("cuts", "ab"), tier("Activity", both, "cuts"), tier("Goal", ["", "fetch"])
    labels = read(tmp_path, elan(*tiers))
    assert spans(labels) == EXPECTED and [x.goal for x in labels] == [None, "fetch"]
    labels = read(tmp_path, elan(tier("Worker 2", both), tier("worker1", ["idle"])))
    assert [(x.worker, x.activity) for x in labels] == [(1, "idle"), (2, "walk"), (2, "pick_up")]
    with pytest.raises(InputError, match="not a whole ELAN file"):
        read(tmp_path, elan(tier("default", both))[:-30])


def test_a_boris_project_with_two_videos_in_one_observation(tmp_path):
    kinds = {"walk": "State event", "pick up": "State event", "drop": "Point event"}
    events = [(11, "walk"), (12, "drop"), (12.5, "walk"), (12.5, "pick up"), (15, "pick up")]
    observation = {
        "file": {"1": ["clips/bay 1.mp4", "clips/bay 2.mp4"], "2": []},
        "media_info": {"length": {"clips/bay 1.mp4": 4.0, "clips/bay 2.mp4": 9.0}},
        "time offset": 10,
        "events": [[t, "p1", code, "", "", 0] for t, code in events],
    }
    project = {
        "behaviors_conf": {code: {"code": code, "type": kind} for code, kind in kinds.items()},
        "observations": {"monday": observation},
    }
    assert spans(read(tmp_path, project)) == [*EXPECTED, ("bay 2", 0, 1, "pick_up")]
    observation["events"].pop()
    with pytest.raises(InputError, match=r"'pick up' starts at 2\.5 s in monday, and never stops"):
        read(tmp_path, project)


@pytest.mark.parametrize(
    "text",
    [
        "Observation id\tSource\tTime offset (s)\tSubject\tBehavior\tBehavior type\tStart (s)\t"
        "Stop (s)\tMedia file name\n"
        + "".join(
            f"monday\tplayer #1:bay 1.mp4\t0.000\tNo focal subject\t{row}\t/clips/bay 1.mp4\n"
            for row in ("walk\tSTATE\t1.000\t2.500", "drop\tPOINT\t2\t2", "Pick up\tSTATE\t2.5\t4")
        ),
        "Observation id,monday\n\nTime offset (s),1.0\n\n"
        "Time,Media file path,Subject,Behavior,Status\n2.000,bay 1.mp4,,walk,START\n"
        "3.500,bay 1.mp4,,walk,STOP\n3.500,bay 1.mp4,,pick_up,START\n4.000,bay 1.mp4,,drop,POINT\n"
        "5.000,bay 1.mp4,,pick_up,STOP\n",
    ],
    ids=["aggregated", "tabular"],
)
def test_boris_exports(tmp_path, text):
    labels = read(tmp_path, text)
    assert spans(labels) == EXPECTED and labels[0].subject is None


def test_a_boris_export_names_its_video_under_source(tmp_path):
    text = "Observation id,Source,Time offset (s),Behavior,Behavior type,Start (s),Stop (s),"
    text += "Media file name\n" + "".join(
        f"monday,player #1:/clips/bay 1.mp4|player #2:side.mp4,28800.0,{row},Not found\n"
        for row in ("walk,STATE,28801.0,28802.5", "Pick up,STATE,28802.5,28804.0")
    )
    assert spans(read(tmp_path, text)) == EXPECTED
    # Its times run on from the first video, even if no event lies in that.
    with pytest.raises(InputError, match="runs over several videos"):
        read(tmp_path, text.replace("#1:", "#1:first.mp4;"))


def test_label_studio(tmp_path):
    frames = [
        {"ranges": [{"start": 25, "end": 60}], "timelinelabels": ["Walk"]},
        {"ranges": [{"start": 61, "end": 96}], "timelinelabels": ["Pick up"]},
    ]
    seconds = [{"start": a, "end": b, "labels": [name]} for _, a, b, name in EXPECTED]

    def task(values, video="/data/upload/3/0a1b2c3d-bay%201.mp4"):
        done = {"result": [{"from_name": "labels", "value": value} for value in values]}
        return {"data": {"video": video}, "annotations": [done, {"was_cancelled": True}]}

    assert spans(read(tmp_path, [task(frames), task([], "other.mp4")], fps=24)) == EXPECTED
    assert spans(read(tmp_path, [task(seconds, "/data/local-files/?d=x/bay%201.mp4")])) == EXPECTED
    minimal = [{"id": 1, "video": "s3://clips/bay 1.mp4", "fps": 24, "videoLabels": frames}]
    assert spans(read(tmp_path, minimal)) == EXPECTED
    with pytest.raises(InputError, match="does not say at what rate"):
        read(tmp_path, [task(frames)])
