from harness.stored_events import MONDAY_MS, goal, segment
from service.store import Store
from service.store.categories import OWN, CategoryMapping
from service.store.erasure import erase
from service.store.work_counters import WorkCounters


def test_time_counts_once_as_it_passes_and_never_falls(tmp_path):
    with Store(tmp_path, durable=False) as store:
        counters = WorkCounters(store)

        def after(closed, still_open=()):
            with store.writing() as transaction:
                transaction.append(closed)
                transaction.set_open_segments("north", still_open)
            return counters.read()[0]

        def wait(start_s, end_s):
            return segment(start_s, end_s, activity="idle", zone="wall")

        waiting = ("north", "waiting", "wall")
        assert after([], [wait(0, 10)]) == {waiting: 10}
        assert after([], [wait(0, 25)]) == {waiting: 25}
        assert after([wait(0, 30), segment(30, 34), goal(0, 34), goal(5, 9, completed=False)]) == {
            waiting: 30,
            ("north", "travel", ""): 4,
        }
        mapping = CategoryMapping(categories={"idle": "personal"}, zone_categories={})
        store.save_mappings({OWN: mapping})
        erase(store, MONDAY_MS, MONDAY_MS + 60_000)
        seconds = after([wait(70, 72)])
        assert (seconds[waiting], seconds["north", "personal", "wall"]) == (30, 2)
        assert counters.read()[1] == {("north", "fetch"): 1}
