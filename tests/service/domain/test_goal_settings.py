import pytest

from service.domain.goal_settings import check_names
from tests.service.recognition.goals.shifts import FETCH, HANG, written


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ([HANG, HANG], "two goals are named 'hang_board'"),
        ([FETCH], "interrupts 'hang_board', which is not a goal"),
        ([HANG, FETCH, FETCH | {"name": "x", "interrupts": ["fetch_screws"]}], "itself a sub-goal"),
        ([HANG | {"restocks": ["bin"]}], "say what it `interrupts`"),
        ([HANG | {"steps": [{"activity": "walk", "optional": True}]}], "require at least one"),
        ([HANG | {"steps": ["walk"] * 50}, FETCH | {"steps": ["walk"] * 50}], "the limit is 2000"),
    ],
)
def test_mistakes_are_named(goals, message):
    with pytest.raises(ValueError, match=message):
        written(*goals)


def test_a_misspelt_name_is_refused():
    check_names(written(HANG), zones=["stack", "wall"], stations=["boards"])
    with pytest.raises(ValueError, match="unknown zone 'wall'; choose from Wall, stack"):
        check_names(written(HANG), zones=["stack", "Wall"])
