"""Goals that the site file writes, followed through switches, sub-goals and deviations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.service.recognition.goals.shifts import BOARD, FETCH, HANG, SWEEP, Shift

TAKEN = "walk 3, pick_up@stack 2, carry 4"
SCREWS = "walk 3, pick_up@bench 2, carry 3"
FROM_THE_STORE = (
    "walk@wall 1, walk 1, walk@stack 1, idle@stack 2, walk@stack 1, walk 0.3, walk@store 1, "
    "pick_up@store 2, carry@store 2, carry 1, carry@wall 1, overhead_work@wall 6"
)


def periods(shift):
    return [(goal.goal, goal.start_s, goal.end_s, goal.completed) for goal in shift.goals]


def test_each_cycle_is_one_goal_and_is_told_during_the_next():
    shift = Shift(HANG, FETCH).do(f"{BOARD}, {BOARD}, {BOARD}")
    assert len(shift.goals) == 2
    assert periods(shift.finish()) == [("hang_board", 3 + t, 20 + t, True) for t in (0, 20, 40)]
    assert shift.segment_goals[:5] == [None, *["hang_board"] * 4]
    assert not shift.deviations


def test_one_goal_gives_way_to_another():
    shift = Shift(HANG, SWEEP).do(f"{BOARD}, low_work@floor 9, pick_up 2, put_down 2, {BOARD}")
    assert [goal.goal for goal in shift.finish().goals] == ["hang_board", "sweep", "hang_board"]
    assert not shift.deviations


def test_a_goal_resumes_after_a_sub_goal():
    shift = Shift(HANG, FETCH).do(f"{TAKEN}, overhead_work@wall 6, {SCREWS}, tool_work@wall 5")
    assert periods(shift.finish()) == [("fetch_screws", 15, 23, True), ("hang_board", 3, 28, True)]
    assert [goal.parent for goal in shift.goals] == ["hang_board", None]
    assert not shift.deviations


def test_a_sub_goal_that_an_empty_station_forced_is_explained():
    shift = Shift(HANG, FETCH).do(TAKEN)
    shift.scene["station:bin:occupied"] = 0.0
    (deviation,) = shift.do(f"overhead_work@wall 6, {SCREWS}, tool_work@wall 5").finish().deviations
    assert deviation.reason == (
        "During hang_board, the worker broke off for fetch_screws, "
        "probably because the station bin was empty."
    )


def test_pauses_slips_and_hidden_time_are_no_deviations():
    shift = Shift(HANG, FETCH).do(BOARD)
    shift.do("walk 3, pick_up@stack 2, walk 1, carry 3, overhead_work@wall 4, idle@wall 3")
    shift.do("overhead_work@wall 2, pick_up@wall 0.4, tool_work@wall 3, low_work@wall 3, idle 60")
    shift.do("pick_up@stack 2, unknown 12, tool_work@wall 5")
    assert [(goal.end_s, goal.completed) for goal in shift.finish().goals] == [
        (20, True),
        (pytest.approx(44.4), True),
        (pytest.approx(123.4), True),
    ]
    assert not shift.deviations


@pytest.mark.parametrize(
    ("work", "kind", "activity"),
    [
        ("tool_work@wall 5", "skipped", "overhead_work"),
        ("idle@wall 3, tool_work@wall 5", "skipped", "overhead_work"),
        ("tool_work@wall 5, overhead_work@wall 6", "out_of_order", "overhead_work"),
        ("overhead_work@wall 6, walk 4, pick_up 3, walk 4, tool_work@wall 5", "added", "pick_up"),
        ("overhead_work@wall 6, idle@wall 200, tool_work@wall 5", "added", "idle"),
        ("overhead_work@wall 40, tool_work@wall 5", "too_long", "overhead_work"),
    ],
)
def test_each_kind_of_deviation(work, kind, activity):
    shift = Shift(HANG, FETCH).do(", ".join([BOARD] * 5)).do(f"{TAKEN}, {work}, {BOARD}").finish()
    assert [(each.kind, each.activity, each.cause) for each in shift.deviations] == [
        (kind, activity, None)
    ]
    assert [goal.completed for goal in shift.goals] == [True] * 7


def test_steps_out_of_order_and_past_a_written_limit():
    steps = ["pick_up", "overhead_work", "low_work", {"activity": "tool_work", "longest_s": 8}]
    shift = Shift({"name": "job", "steps": steps})
    shift.do("pick_up 3, low_work 5, overhead_work 5, tool_work 9").finish()
    assert [each.kind for each in shift.deviations] == ["out_of_order", "too_long"]
    assert "took 9.0 s over tool_work instead of at most 8 s" in shift.deviations[1].reason


@pytest.mark.parametrize("needs", [["boards"], []])
@pytest.mark.parametrize(("stocked", "cause"), [(0.0, "station:boards:occupied"), (1.0, None)])
def test_a_detour_is_put_down_to_an_empty_stack_or_to_hidden_knowledge(needs, stocked, cause):
    shift = Shift(HANG | {"needs": needs}, FETCH).do(BOARD)
    shift.scene["station:boards:occupied"] = stocked
    (deviation,) = shift.do(f"{FROM_THE_STORE}, tool_work@wall 5").finish().deviations
    assert (deviation.kind, deviation.activity, deviation.cause) == ("added", "pick_up", cause)
    assert deviation.probability > (0.75 if needs else 0.5)
    assert "in store instead of in stack" in deviation.reason


def test_any_evidence_can_be_a_cause_but_a_bench_that_is_always_empty_is_none():
    shift = Shift(HANG)
    shift.scene |= {"station:bench:occupied": 0.0, "lux": 0.0, "noise": 0.0}
    for cycle in range(8):
        shift.scene |= {"lux": 300 + 10 * (cycle % 3), "noise": cycle % 2}
        shift.do(BOARD)
    shift.do(f"{TAKEN}, tool_work@wall 5")
    shift.scene["lux"] = 20
    shift.do(f"{TAKEN}, tool_work@wall 5").finish()
    assert [deviation.cause for deviation in shift.deviations] == [None, "lux"]
    assert shift.deviations[1].reason.endswith("because lux was 20, not about 309.")


def test_the_next_visit_to_the_station_takes_up_an_unfinished_goal():
    shift = Shift(HANG, FETCH).do(f"{TAKEN}, overhead_work@wall 6").leave()
    shift.do("walk 3, tool_work@bench 4", worker=2).leave(worker=2)
    assert not shift.events
    shift.do("walk 3, tool_work@wall 5", worker=3).leave(worker=3)
    assert periods(shift) == [("hang_board", 3, 50, True)]
    assert shift.goals[0].worker == 3
    assert not shift.deviations


@pytest.mark.parametrize(("at", "completed"), [((0.5, 4.0), [True]), ((3.0, 4.0), [False])])
def test_without_zones_the_station_is_the_place_on_the_floor(at, completed):
    shift = Shift({"name": "job", "steps": ["pick_up", "low_work", "tool_work"]})
    shift.do("pick_up 2, low_work 5").leave().do("tool_work 5", worker=2, at=at).finish()
    assert [goal.completed for goal in shift.goals] == completed


def test_a_goal_that_nobody_takes_up_is_told_as_unfinished():
    shift = Shift(HANG | {"resume_within_s": 60}).do(f"{TAKEN}, overhead_work@wall 6").leave()
    assert not shift.events
    assert periods(shift.leave(for_s=60)) == [("hang_board", 3, 15, False)]
    assert not shift.deviations


def test_the_live_goal_sharpens_and_the_next_activity_follows_the_steps():
    other = {
        "name": "stock_up",
        "steps": [*HANG["steps"][:2], {"activity": "put_down", "zone": "store"}],
    }
    shift = Shift(HANG, other).do("walk 3")
    goals, following = shift.live("pick_up@stack")
    assert goals == pytest.approx({"hang_board": 0.45, "stock_up": 0.45}, abs=0.05)
    assert following == "carry"
    goals, following = shift.do("pick_up@stack 2, carry 4").live("overhead_work@wall")
    assert goals["hang_board"] > 0.75
    assert following in ("tool_work", "low_work")


def test_a_worker_whose_work_serves_no_goal_is_shown_with_none():
    shift = Shift(HANG, FETCH)
    for what in ["overhead_work", "idle", "walk", "pick_up", "low_work", "walk"] * 5:
        assert sum(shift.live(what, 2)[0].values()) < 0.25
        shift.do(f"{what} {11 if 'work' in what else 2}")
    assert not any(shift.segment_goals)
    assert [goal.start_s for goal in shift.do(BOARD).finish().goals] == [153]
    assert not shift.deviations


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        ("pick_up@stack 2, overhead_work@wall 6, tool_work@wall 5, low_work@wall 3", "skipped"),
        ("walk 3, pick_up@store 3, carry 4, overhead_work@wall 6, tool_work@wall 5", "added"),
    ],
)
def test_a_deviation_is_told_once_and_before_its_goal_is_over(work, kind):
    shift = Shift(HANG, FETCH).do(f"{BOARD}, {work}")
    assert [each.kind for each in shift.deviations] == [kind]
    assert len(shift.goals) == 1
    assert len(shift.do(BOARD).finish().deviations) == 1


@pytest.mark.parametrize("seconds", [0.4, 0.5, 0.7])
def test_a_goal_may_be_all_brief_steps(seconds):
    steps = ["pick_up", "carry", "put_down", "tool_work"]
    cycle = ", ".join([*(f"{step} {seconds}" for step in steps), "idle 1"])
    shift = Shift({"name": "pack", "steps": steps}).do(", ".join([cycle] * 3)).finish()
    assert [goal.completed for goal in shift.goals] == [True] * 3
    assert not shift.deviations


def test_leaving_out_a_repeated_pair_is_a_skip_and_no_swap():
    goal = {"name": "load", "steps": [*["pick_up", "carry"] * 2, "tool_work", "put_down"]}
    pair, rest = "pick_up 2, carry 3", "tool_work 4, put_down 2, idle 3"
    shift = Shift(goal).do(", ".join([pair, pair, rest, pair, rest, pair, pair, rest])).finish()
    assert {deviation.kind for deviation in shift.deviations} == {"skipped"}
    assert len(shift.goals) == 3


def test_a_goal_may_have_one_step():
    shift = Shift({"name": "drill", "steps": ["tool_work"]})
    shift.do("walk 3, tool_work 5, low_work 9, tool_work 5, walk 3").finish()
    assert periods(shift) == [("drill", 3, 8, True), ("drill", 17, 22, True)]


def test_a_goal_may_be_all_walking_and_waiting():
    steps = [{"activity": x, "zone": y} for x, y in (("walk", "a"), ("idle", "b"), ("walk", "c"))]
    shift = Shift({"name": "patrol", "steps": steps}, HANG)
    shift.do(", ".join(["walk@a 10, idle@b 30, walk@c 10, idle 5"] * 3)).finish()
    assert periods(shift) == [("patrol", t, t + 50, True) for t in (0, 55, 110)]


def test_hidden_time_before_and_after_a_cycle_is_no_part_of_it():
    work = BOARD.removeprefix("walk 3, ")
    shift = Shift(HANG).do(f"walk 3, unknown 600, {work}, unknown 60, {work}, unknown 600")
    assert periods(shift.finish()) == [("hang_board", t, t + 17, True) for t in (603, 680)]


def test_no_number_of_shuffles_breaks_a_cycle():
    shift = Shift(HANG).do(
        f"{TAKEN}, {'idle 4, walk 3, ' * 9}overhead_work@wall 6, tool_work@wall 5"
    )
    assert periods(shift.finish()) == [("hang_board", 3, 83, True)]


@pytest.mark.parametrize("seconds", [3, 10, 30])
def test_the_last_step_may_go_on_after_a_pause(seconds):
    shift = Shift(HANG).do(f"{BOARD}, idle@wall {seconds}, tool_work@wall 5, {BOARD}").finish()
    assert [goal.end_s for goal in shift.goals] == [25 + seconds, 45 + seconds]
    assert not shift.deviations


def test_a_goal_that_is_left_for_the_next_is_not_completed():
    shift = Shift(HANG).do(f"{BOARD}, {TAKEN}, walk 5, {BOARD}").finish()
    assert [goal.completed for goal in shift.goals] == [True, False, True]


@pytest.mark.parametrize("given_up_first", [True, False])
def test_a_worker_who_walks_out_and_back_in_carries_on(given_up_first):
    shift = Shift(HANG, FETCH).do(f"{TAKEN}, overhead_work@wall 6, walk 4")
    if given_up_first:
        shift.leave(for_s=0)
    shift.do("walk 4", worker=2).leave(for_s=0).do("tool_work@wall 5, walk 4", worker=2)
    assert periods(shift.finish()) == [("hang_board", 3, 28, True)]
    assert not shift.deviations


@pytest.mark.parametrize(
    ("leaving", "returning"),
    [
        ("walk 4, unknown 0.3", "walk 3"),
        ("unknown 2", "walk 3"),
        ("unknown 2, walk 2", "unknown 1, walk 2"),
        ("put_down 2, walk 4", "walk 3"),
        ("walk 4", "carry 3"),
        ("walk 3, pick_up@bench 2", "carry 3"),
    ],
)
def test_hidden_time_and_other_work_around_an_absence_break_no_cycle(leaving, returning):
    shift = Shift(HANG, FETCH).do(f"{TAKEN}, overhead_work@wall 6, {leaving}").leave()
    shift.do(f"{returning}, tool_work@wall 5, walk 4", worker=2).finish()
    hung = [period for period in periods(shift) if period[0] == "hang_board"]
    assert hung == [("hang_board", 3, pytest.approx(shift.t - 4), True)]


def test_a_bystander_keeps_no_goal_waiting_for_a_latecomer():
    shift = Shift(HANG | {"resume_within_s": 30}).do(f"{TAKEN}, overhead_work@wall 6").leave()
    shift.do("idle 300", worker=2).do("walk 3, tool_work@wall 5, walk 4", worker=3).finish()
    assert periods(shift) == [("hang_board", 3, 15, False)]


def test_a_goal_waits_while_a_newcomer_is_at_its_next_step():
    shift = Shift(HANG | {"resume_within_s": 30}).do(f"{TAKEN}, overhead_work@wall 6").leave()
    shift.do("walk 3, tool_work@wall 60", worker=2).leave(9).do("walk 4", worker=2)
    assert [goal.completed for goal in shift.finish().goals] == [True]


ANY_SEGMENT = st.builds(
    "{}@{} {}".format,
    st.sampled_from(["walk", "idle", "unknown", "pick_up", "carry", "tool_work", "overhead_work"]),
    st.sampled_from(["", "stack", "wall", "bench"]),
    st.sampled_from([0.2, 3, 500]),
)


@given(st.lists(st.lists(ANY_SEGMENT | st.sampled_from([TAKEN, SCREWS]), min_size=1), max_size=4))
def test_any_day_gives_well_formed_events(visits):
    shift = Shift(HANG, FETCH, SWEEP)
    for worker, segments in enumerate(visits, 1):
        shift.do(", ".join(segments), worker).leave(worker)
    for event in shift.finish().events:
        assert 0 <= event.start_s <= event.end_s <= shift.t
    assert all(0 <= goal.confidence <= 1 for goal in shift.goals)
