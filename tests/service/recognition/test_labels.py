import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.errors import InputError
from harness.gestures import act, save
from service.recognition.dataset import load_recordings
from service.recognition.labels import Label, read_labels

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
        (HEADER + "a,0,1,walk\na,1,2,Walk", "row 3.*only in case"),
        (f"subject,{HEADER}ana,a,0,1,walk\nAna,007,0,1,walk", "subject 'ana'.*only in case"),
        (f"goal,{HEADER}hang,a,0,1,walk\nHang,a,1,2,idle", "row 3: the goal 'Hang'"),
        (HEADER + 'a,0,"1,250",walk', "row 2.*1.25 or 1250"),
        (HEADER, "no labels"),
        ("sequence,from,to,activity\n", "no column named start_s, end_s"),
        ((HEADER + "a,0,1,Mörtel").encode("cp1252"), "CSV UTF-8"),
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
