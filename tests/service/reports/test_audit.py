"""Audits of a store whose truth is known, by sheet and by the page's questions."""

import csv
import io
import random
import re
from datetime import timedelta

import pytest

from capture.errors import InputError
from service.default_model import DEFAULT_MODEL
from service.domain.checks import Answer, Footage
from service.domain.events import to_ms
from service.domain.site import DEFAULT_CATEGORIES
from service.recognition.model import load_model
from service.reports.audit.figures import audit_figures
from service.reports.audit.questions import next_questions
from service.reports.audit.sheet import checks_csv, draw_sheet, read_sheet
from service.reports.audit.training import answer_labels
from service.reports.audit.vocabulary import Vocabulary
from service.reports.comparison import compare
from service.reports.provenance import note_model
from service.reports.trained_marks import mark_trained
from service.store import SegmentFilter, Store, annotations, audits, erasure
from service.store.scope import make_scope
from tests.service.reports.known import SITE, at, segment, summary_of

MINUTE = timedelta(minutes=1)
STARTS = {"bay": at("08:00"), "07": at("09:00")}
SAID = ["tool_work", "tool_work", "walk", "unknown", None]
"""In each five minutes of both workers. In the last the tracker has lost them."""
TRUTH = {"direct_work": 3 / 9, "travel": 2 / 9, "waiting": 3 / 9, "material_handling": 1 / 9}


def true_activities(time_s):
    """By worker. The second carries in the last minute of five, and the first is away then."""
    return [
        {1: "tool_work", 2: "tool_work"},
        {1: "tool_work", 2: "idle"},
        {1: "walk", 2: "walk"},
        {1: "idle", 2: "idle"},
        {None: "carry"},
    ][int(time_s // 60) % 5]


def record(store, source):
    start = STARTS[source]
    with store.writing() as transaction:
        transaction.append(
            segment(worker, SAID[n % 5], start + n * MINUTE, start + (n + 1) * MINUTE, None, source)
            for n in range(60)
            for worker in (1, 2)
            if SAID[n % 5]
        )
        footage = Footage(source, to_ms(start), to_ms(start + 60 * MINUTE))
        annotations.note_recording(transaction.connection, footage, to_ms(start))


@pytest.fixture(scope="module")
def site_store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("site"), durable=False) as store:
        for source in STARTS:
            record(store, source)
        yield store


def drawn(store, count=150, seed=1):
    with store.reading() as connection:
        return list(csv.reader("".join(draw_sheet(connection, count, seed)).splitlines()))[1:]


def filled(rows):
    return [[s, t, n, true_activities(float(t))[int(n) if n else None]] for s, t, n, _ in rows]


@pytest.fixture
def audited(site_store, tmp_path):
    def read(rows, header=("source", "time_s", "worker", "activity"), delimiter=",", **wanted):
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([header, *rows])
        (path := tmp_path / "sheet.csv").write_text(text.getvalue())
        with site_store.reading() as connection:
            checks, read.notes = read_sheet(connection, path, Vocabulary(DEFAULT_CATEGORIES))
            return audit_figures(
                connection, make_scope(connection, SegmentFilter(**wanted)), checks
            )

    return read


def holds_truth(audit):
    return all(
        audit.categories[name].low <= share <= audit.categories[name].high
        for name, share in TRUTH.items()
    )


def shares(audit):
    return pytest.approx([x for each in audit.categories.values() for x in dict(each).values()])


def test_a_sheet_has_a_row_for_each_worker_in_view_or_one_with_none(site_store):
    rows = drawn(site_store)
    assert rows == drawn(site_store) != drawn(site_store, seed=2)
    instants = {(source, time) for source, time, _, _ in rows}
    assert len(instants) == 150 and {source for source, _ in instants} == STARTS.keys()
    for instant in instants:
        expected = ["1", "2"] if SAID[int(float(instant[1]) // 60) % 5] else [""]
        assert [row[2:] for row in rows if tuple(row[:2]) == instant] == [[n, ""] for n in expected]


def test_the_models_errors_and_missed_time_are_corrected(site_store, audited):
    audit = audited(filled(drawn(site_store)))
    assert holds_truth(audit) and audit.categories["direct_work"].high < 0.5
    assert (audit.checks, audit.covered_share) == (150, 1)
    assert audit.missed_share == pytest.approx(1 / 9, abs=0.04)
    assert [(each.model, each.checker) for each in audit.confusions] == [
        ("unclassified", "waiting"),
        ("direct_work", "waiting"),
    ]


def test_a_sheet_as_people_type_it_gives_the_same_figures(site_store, audited):
    rows = filled(drawn(site_store))
    spelt = {
        "tool_work": "DIRECT-WORK",
        "idle": " Idle",
        "walk": "Walking",
        "carry": "material handling",
    }
    typed = [
        [{"bay": "Bay.mp4", "07": "7"}[s], t.replace(".", ","), n and f"{n},0", spelt[name]]
        for s, t, n, name in rows
    ]
    header = ["Source", "Time (s)", "Worker", "Category"]
    assert shares(audited(typed, header, ";")) == shares(audited(rows)).expected
    by_time = sorted(rows, key=lambda row: float(row[1]))
    assert shares(audited(by_time)) == shares(audited(rows)).expected
    unnumbered = audited([[s, t, "", name] for s, t, _, name in rows])
    assert holds_truth(unnumbered) and unnumbered.agreement is None


def test_a_missed_person_may_be_added_in_any_way(site_store, audited):
    rows = filled(drawn(site_store, 40))
    source, time, _, _ = rows[last := [row[2] for row in rows].index("2")]
    ways = [["", "", ""], [source, time, ""], [source, time, "9"], [source, time, "2"]]
    ways += [[source, f"{float(time):.0f}", worker] for worker in ("missed", "9")]
    found = [audited([*rows[: last + 1], [*way, "break"], *rows[last + 1 :]]) for way in ways]
    assert found[0].categories["personal"].share > 0
    assert all(each == found[0] for each in found)
    assert audited([*rows, [source, time, "", "break"]]) == found[0]


def test_false_workers_leave_the_shares_and_what_cannot_be_told_widens_them(site_store, audited):
    rows = filled(drawn(site_store))
    false = audited([[*row[:3], "Not a worker" if row[3] == "idle" else row[3]] for row in rows])
    assert false.categories["waiting"].share == 0
    assert false.categories["direct_work"].low < 3 / 6 < false.categories["direct_work"].high
    untold = audited([[*row[:3], "can't tell" if row[3] == "idle" else row[3]] for row in rows])
    assert untold.categories["waiting"].high > 0.3 and untold.answers_needed is None


def test_blank_rows_with_no_worker_count_only_as_far_as_the_checker_got(site_store, audited):
    blank = drawn(site_store, 300)
    rows = filled(blank)
    assert audited([row if row[2] else [*row[:3], ""] for row in rows]).checks == 300
    cut = next(n for n in range(200, 300) if rows[n][2] == "1")
    assert audited(rows[:cut] + blank[cut:]) == audited(rows[:cut])
    assert "instants of sheet.csv are filled in" not in "".join(audited.notes)
    coin = random.Random(0)
    scattered = audited([coin.choice(pair) for pair in zip(rows, blank, strict=True)])
    assert holds_truth(scattered) and scattered.missed_share == pytest.approx(1 / 9, abs=0.04)


def test_time_that_the_checker_skipped_may_hold_anything(site_store, audited):
    rows = [row if row[0] == "bay" else [*row[:3], ""] for row in filled(drawn(site_store))]
    audit = audited(rows)
    work = audit.categories["direct_work"]
    assert audit.covered_share == pytest.approx(0.5, abs=0.03) and not audit.speaks_for_period
    assert work.high - work.low > 0.5
    assert audited(rows, source="bay").speaks_for_period


def test_mistakes_in_a_sheet_are_named(site_store, audited):
    rows = filled(drawn(site_store, 5))
    mistakes = {
        r"row 2: 'wating' is no activity .* Did you mean 'waiting'": [["bay", "1", "1", "wating"]],
        "row 2: no input is called 'yard'": [["yard", "1", "", "idle"], *rows],
        "row 2: 9000 s lies outside bay": [["bay", "9000", "1", "idle"]],
        "No row of .* has an activity": [[*row[:3], ""] for row in rows],
    }
    for message, wrong in mistakes.items():
        with pytest.raises(InputError, match=message):
            audited(wrong)


def everything(store, **wanted):
    with store.reading() as connection:
        return make_scope(connection, SegmentFilter(**({"from_ms": 0, "to_ms": 2**42} | wanted)))


def questions(store, count, **wanted):
    with store.reading() as connection:
        footage = annotations.recorded_footage(connection)
    return next_questions(store, everything(store, **wanted), footage, count)


def answer(store, count, truth=true_activities, **wanted):
    asked = questions(store, count, **wanted)
    with store.writing() as transaction:
        for each in asked:
            answers = [Answer(worker=n, activity=name) for n, name in truth(each.time_s).items()]
            audits.save_check(
                transaction.connection, each.round, each.source, to_ms(each.time), answers
            )
    return asked


@pytest.fixture
def bay(store):
    store.id = "fixed, since it seeds the questions"
    record(store, "bay")
    return store


def test_questions_stay_until_answered_and_a_new_recording_catches_up(bay):
    first = questions(bay, 3)
    assert answer(bay, 2) == first[:2] and questions(bay, 1) == first[2:]
    answer(bay, 78)
    record(bay, "07")
    assert summary_of(bay).audit.covered_share == 0.5
    assert {each.source for each in answer(bay, 20)} == {"07"}
    assert holds_truth(summary_of(bay).audit)
    answer(bay, 60)
    assert {each.source for each in questions(bay, 20)} == STARTS.keys()


def test_rounds_of_unequal_density_are_weighted_and_two_periods_compared(bay):
    record(bay, "07")
    answer(bay, 160, lambda _: {1: "tool_work", 2: "tool_work"}, source="bay")
    answer(bay, 40, lambda _: {1: "idle", 2: "idle"}, source="07")
    assert summary_of(bay).audit.categories["waiting"].share == pytest.approx(0.5, abs=0.03)
    turn = to_ms(STARTS["07"])
    with bay.reading() as connection:
        both = compare(connection, everything(bay, to_ms=turn), everything(bay, from_ms=turn), SITE)
    assert not both.changes[0].clear
    assert (both.audited_changes[0].difference.value, both.audited_changes[0].clear) == (-1, True)


def test_answers_are_exported_as_a_sheet_and_erased_with_their_time(bay, tmp_path_factory):
    answer(bay, 60)
    stored, path = summary_of(bay).audit, tmp_path_factory.mktemp("export") / "audit.csv"
    with bay.reading() as connection:
        path.write_text("".join(checks_csv(connection, audits.read_audit(connection).checks)))
        checks, _ = read_sheet(connection, path, Vocabulary(DEFAULT_CATEGORIES))
        assert audit_figures(connection, everything(bay), checks) == stored
    erasure.erase(bay, to_ms(at("08:20")), to_ms(at("08:40")))
    with bay.reading() as connection:
        left = audits.read_audit(connection).checks
    assert not any(to_ms(at("08:20")) <= each.time_ms < to_ms(at("08:40")) for each in left)
    assert (summary_of(bay).audit.checks, summary_of(bay).audit.covered_share) == (len(left), 1)


def test_a_model_is_not_scored_on_the_answers_that_trained_it(store):
    store.id = "fixed"
    record(store, "bay")
    first = answer(store, 30)
    taught = answer_labels(store)
    assert len(taught.labels) == sum(len(each.workers) for each in first)
    assert all(true_activities((a + b) / 2)[n] for _, n, a, b, _ in taught.labels if b - a == 2)
    note_model(
        store, mark_trained(load_model(DEFAULT_MODEL).metadata, taught.instants), built_in=False
    )
    audit = summary_of(store).audit
    assert (audit.checks, audit.trained_on, audit.agreement, audit.confusions) == (30, 30, None, [])
    later = answer(store, 10)
    assert summary_of(store).audit.scored_answers == sum(len(each.workers) for each in later)


def test_every_kind_of_mistake_is_named_in_one_go(audited):
    wrong = [["bay", "1", "1", "wating"], ["bay", "2", "1", "wating"], ["bay", "x", "1", "idle"]]
    with pytest.raises(InputError) as refusal:
        audited(wrong)
    assert re.findall(r"row (\d):", str(refusal.value)) == ["2", "4"]


def test_a_worker_whom_the_checker_passed_over_is_not_spoken_for_by_others(site_store, audited):
    rows = sorted(filled(drawn(site_store)), key=lambda row: row[2])
    audit = audited([[*row[:3], ""] if row[2] == "2" else row for row in rows])
    assert holds_truth(audit) and audit.cannot_tell == sum(row[2] == "2" for row in rows)
    assert "No row of worker 2 of 07 is filled in, nor of 1 more" in audited.notes[0]


def test_a_tracked_worker_without_a_row_is_pointed_out(site_store, audited):
    rows = filled(drawn(site_store, 40))
    audited(rows)
    assert audited.notes == []
    audited([*rows, ["bay", "30", "", "carry"]])
    assert f"At 1 of the instants, first in row {len(rows) + 2}" in audited.notes[0]
