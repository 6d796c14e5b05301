import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.errors import InputError
from harness.serving import write_crew_track
from service.recognition.dataset import load_recordings
from service.recognition.labels import Label
from service.runtime.teach.workspace import Workspace


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    return write_crew_track(tmp_path_factory.mktemp("track") / "crew.npz", 20).read_bytes()


@pytest.fixture
def workspace(tmp_path, content):
    workspace = Workspace(tmp_path)
    workspace.add_track("crew", content)
    return workspace


def paint(workspace, start_s, end_s, activity, name="crew"):
    new = [Label(name, start_s, end_s, activity)] if activity else []
    return workspace.relabel(name, start_s, end_s, new)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.integers(0, 14), st.integers(1, 5), st.sampled_from(["a", "b", None])),
        max_size=8,
    )
)
def test_the_last_stroke_over_a_moment_is_its_label(tmp_path_factory, content, strokes):
    workspace = Workspace(tmp_path_factory.mktemp("teach"))
    workspace.add_track("crew", content)
    expected = [None] * 20
    for start, length, activity in strokes:
        paint(workspace, start, start + length, activity)
        expected[start : start + length] = [activity] * length
    found = [None] * 20
    for label in workspace.labels():
        start, end = int(label.start_s), int(label.end_s)
        found[start:end] = [label.activity] * (end - start)
        assert label.activity not in (expected[end], expected[start - 1]), "left in two pieces"
    assert found == expected
    assert Workspace(workspace.labels_path.parent).labels() == workspace.labels()


@pytest.mark.parametrize("name", ["=cmd()", "-5 mm gap", 'a;b,"c"', "搬运", "null", "007"])
def test_any_name_reaches_training_unchanged_and_no_cell_is_a_formula(workspace, content, name):
    workspace.add_track(name, content)
    paint(workspace, 1.25, 2.5, name, name)
    [recording] = load_recordings(workspace.tracks_folder, workspace.labels_path)
    assert recording.labels == (Label(name, 1.25, 2.5, name),)
    assert ",=" not in workspace.labels_path.read_text()


def test_a_label_files_subjects_and_goals_survive_editing(workspace):
    workspace.add_labels(
        b"sequence,start_s,end_s,activity,subject,goal\ncrew,0,10,walk,Ana,fetch\n"
    )
    paint(workspace, 4, 6, "idle")
    assert workspace.labels() == [
        Label("crew", 0, 4, "walk", "Ana", "fetch"),
        Label("crew", 4, 6, "idle", "Ana"),
        Label("crew", 6, 10, "walk", "Ana", "fetch"),
    ]


def test_another_tracks_spelling_and_an_edit_by_hand_are_noticed(workspace, content):
    workspace.add_track("other", content)
    paint(workspace, 0, 5, "mix mortar")
    paint(workspace, 0, 5, "Mix mortar", "other")
    assert {label.activity for label in workspace.labels()} == {"mix mortar"}
    workspace.labels_path.write_text("sequence,start_s,end_s,activity\ncrew,0,1,idle")
    paint(workspace, 0, 5, "Mix mortar", "other")
    assert [label.activity for label in workspace.labels()] == ["idle", "Mix mortar"]


def test_bad_input_is_named_and_changes_nothing(workspace, content, tmp_path):
    labels = paint(workspace, 0, 5, "walk")
    another = write_crew_track(tmp_path / "another.npz", 5).read_bytes()
    mistakes = {
        r"^cut\.npz": lambda: workspace.add_track("cut", content[:500]),
        "Rename the file": lambda: workspace.add_track("a/b", content),
        "already called": lambda: workspace.add_track("crew", another),
        "no track called": lambda: paint(workspace, 0, 1, "walk", "absent"),
        "row 2.*no track file": lambda: workspace.add_labels(
            b"sequence,start_s,end_s,activity\nx,0,1,a"
        ),
        "row 2": lambda: workspace.add_labels(b"sequence,start_s,end_s,activity\ncrew,0,3840,a"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InputError, match=message):
            mistake()
    assert (list(workspace.track_paths()), workspace.labels()) == (["crew"], labels)
    workspace.delete_track("crew")
    assert (workspace.track_paths(), workspace.labels()) == ({}, [])
