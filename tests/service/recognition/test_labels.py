import datetime
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.errors import InputError
from capture.skeleton.tracks import write_track
from harness.gestures import act, save
from service.domain.tables import TableFile
from service.recognition.dataset import load_recordings
from service.recognition.labels import Label, read_labels
from service.runtime.teach.workspace import Workspace

HEADER = "sequence,start_s,end_s,activity\n"
EXPECTED = [Label("a", 1.5, 62.25, "walk"), Label("a", 62.25, 1250, "Mörtel, 搬运")]


def read(folder, text, sequences=("a", "007")):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(folder / "labels.csv", sequences)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'a,1.5,62.25,walk\na,62.25,1250,"Mörtel, 搬运"',
        HEADER + 'a,62.25,"1,250",  "Mo\u0308rtel, 搬运"\na.npz,1.5,62.25,walk\n',
        "\ufeffsequence;start_s;end_s;activity\r\na;1,5;62,25;walk\r\na;62,25;1.250,0;Mörtel, 搬运",
        "sep=;\nStudy, week 2;;;\n;;;\n Sequence ;Start (s);END_S;Activity;Notes\n\n"
        'a ; 0:01,5;1:02.25;walk\u00a0;"two\nlines"\n;;;;\na;00:01:02,25;20:50;Mörtel,  搬运\n',
        "activity\tend_s\tstart_s\tsequence\t\rwalk\t62.25\t1.5\ta\rMörtel, 搬运\t1.25E3\t62.25\ta",
    ],
)
def test_every_way_of_saving_gives_the_same_labels(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_words_for_nothing_are_classes(tmp_path):
    names = ["null", "none", "NA", "nan", "0"]
    rows = "".join(f"7,{index},{index + 1},{name}\n" for index, name in enumerate(names))
    labels = read(tmp_path, HEADER + rows)
    assert [(label.sequence, label.activity) for label in labels] == [("007", x) for x in names]


def test_neighbours_may_share_a_frame(tmp_path):
    first, second = read(tmp_path, HEADER + "a,0,1.033,walk\na,1,2,idle\n")
    assert first.end_s == second.start_s == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,0,5,walk\n\na,4,6,idle", "row 4.*overlaps row 2"),
        (HEADER + "a,0,5,walk\na,0,5,walk", "row 3.*overlaps row 2"),
        (HEADER + "a,5,1,walk", "row 2.*not after its start"),
        (HEADER + "a,0,1,walk\n008,0,1,walk", "row 3.*'008'. Did you mean '007'"),
        (HEADER + "a,0,1:75,walk", "row 2: end_s is '1:75'"),
        (HEADER + "a,nan,1,walk", "row 2: start_s is 'nan'"),
        (HEADER + "a,0,1,", "row 2: `activity` is empty"),
        (HEADER + "a,0,5,1,5,walk", "row 2 has more cells"),
        (HEADER + 'a,0,1,"walk\na,1,2,idle\n', "row 2.*quotes"),
        (f"subject,{HEADER}ana,a,0,1,walk\nAna,007,0,1,walk", "subject 'Ana'.*only in case"),
        (HEADER + 'a,0,"1,250",walk', "row 2.*1.25 or 1250"),
        (HEADER, "no labels"),
        ("sequence,from,to,activity\n", "no column named start_s, end_s"),
        (bytes(range(256)) * 4, "not text"),
        (b"PK\3\4 cut short", "not a workbook"),
    ],
)
def test_a_mistake_is_named_with_its_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(st.text('a01.,;:"-e\n\r\t\0 ', max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        labels = read(tmp_path_factory.getbasetemp(), HEADER + "a,0,1,a\na,1," + text)
    except InputError as error:
        assert "row" in str(error)
    else:
        assert all(label.start_s < label.end_s for label in labels)


def test_unlabelled_time_is_a_class_only_when_named(tmp_path):
    path = save(tmp_path, [act([("idle", 6)], name="a")])
    path.write_text(HEADER + "a,1,2,walk\na,2,3,idle\n")
    assert len(load_recordings(tmp_path, path)[0].labels) == 2
    labels = load_recordings(tmp_path, path, "other")[0].labels
    assert [(x.start_s, x.activity) for x in labels] == [
        (0, "other"),
        (1, "walk"),
        (2, "idle"),
        (3, "other"),
    ]
    path.write_text(HEADER + "a,1000,2000,walk\n")
    with pytest.raises(InputError, match=r"row 2.*outside a"):
        load_recordings(tmp_path, path)


def test_a_repeated_header_need_not_have_the_optional_columns(tmp_path):
    path = tmp_path / "joined.csv"
    path.write_text(
        "sequence,start_s,end_s,activity,subject\na,0,1,walk,p1\n"
        "sequence,start_s,end_s,activity\na,1,2,idle\n"
    )
    assert [label.activity for label in read_labels(path)] == ["walk", "idle"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "name", ["Mörtel", "façade", "é", "Gerüst prüfen", "peón\u2019s", "½\u2013¾ €", "Ø"]
)
def test_each_of_excels_encodings_reads_alike(tmp_path, encoding, name):
    text = (HEADER + f"a,0,1,{name}\r\n").replace(",", "\t" if encoding == "utf-16" else ";")
    assert read(tmp_path, text.encode(encoding)) == [Label("a", 0, 1, name)]


@given(st.lists(st.text(st.characters(categories=["L", "N", "So"]), min_size=1, max_size=40)))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, names):
    text = HEADER + "".join(f"a,{n},{n + 1},{name}\n" for n, name in enumerate(names))
    (path := tmp_path_factory.getbasetemp() / "utf8.csv").write_text(text, "utf-8")
    assert TableFile(path).text == text


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet()
    sheet.append(["Week 2"])
    sheet.append([])
    sheet.append([None, "Sequence", "Start (s)", "End (s)", "Activity"])
    sheet.append([None, 7, 1.5, datetime.time(0, 1, 2, 250_000), "Walk", "a remark"])
    sheet.append([None, 7, "1:02.25", datetime.timedelta(seconds=1250), "Mörtel, 搬运"])
    sheet["XFD9000"] = "a stray cell"
    book.save(tmp_path / "labels.xlsx")
    labels = read_labels(tmp_path / "labels.xlsx", ["007"])
    assert labels == [replace(label, sequence="007") for label in EXPECTED]


def test_names_as_the_page_shows_them_are_the_same_activities(tmp_path):
    names = ["Walk", "Pick up", "TOOL WORK", "Fit bracket", "fit_bracket", "Drill", "Site Tour"]
    rows = "".join(f"a,{n},{n + 1},{name}\n" for n, name in enumerate(names))
    (path := tmp_path / "labels.csv").write_text(HEADER + rows)
    assert [label.activity for label in read_labels(path, activities=["drill"])] == [
        *("walk", "pick_up", "tool_work", "fit_bracket", "fit_bracket", "drill", "Site Tour")
    ]
    # A model that was taught the name with a capital keeps it.
    assert read_labels(path, activities=["Walk"])[0].activity == "Walk"


def write_visits(folder, **spans):
    for name, (first, last) in spans.items():
        track = act([("idle", last - first)]).track
        write_track(folder / f"{name}.npz", replace(track, t=np.linspace(first, last, len(track))))


def test_minutes_that_excel_took_for_hours_are_refused(tmp_path):
    write_visits(tmp_path, a=(0, 64))
    (path := tmp_path / "labels.csv").write_text(HEADER + "a,0,12.5,walk\na,12.5,01:04:00,idle\n")
    with pytest.raises(InputError, match=r"row 3.*runs far past a.*typed 1:04.*write 64"):
        load_recordings(tmp_path, path)
    teach = Workspace(tmp_path / "teach")
    teach.add_track("a", (tmp_path / "a.npz").read_bytes())
    with pytest.raises(InputError, match=r"label file, row 3.*runs far past a"):
        teach.add_labels(path.read_bytes(), ())
    path.write_text(HEADER + "a,0,12.5,walk\na,12.5,1:10,idle\n")
    assert load_recordings(tmp_path, path)[0].labels[-1].end_s == 70


def test_labels_may_name_a_video(tmp_path):
    write_visits(tmp_path, bay_worker1=(2, 10), bay_worker2=(14, 30), bay_worker3=(20, 30))

    def labelled(rows):
        (path := tmp_path / "labels.csv").write_text("video,start_s,end_s,activity,worker\n" + rows)
        found = load_recordings(tmp_path, path)
        return [(each.name[-1], x.start_s, x.end_s) for each in found for x in each.labels]

    rows = "C:\\clips\\bay.MP4,0,18,walk,\nbay,20,25,idle,2\nbay,21,26,carry,Worker 3\n"
    assert labelled(rows) == [("1", 2, 10), ("2", 14, 18), ("2", 20, 25), ("3", 21, 26)]
    with pytest.raises(InputError, match="row 2: bay_worker2 and bay_worker3 are both in view"):
        labelled("bay.mp4,15,25,walk,")
    with pytest.raises(InputError, match=r"row 3.*overlaps row 2"):
        labelled("bay.mp4,3,6,walk,\nbay_worker1,4,8,idle,")
    with pytest.raises(InputError, match="no track of worker 4"):
        labelled("bay.mp4,3,6,walk,4")
