from harness.stored_events import MONDAY_MS, segment
from service.domain.events import LinkStatus
from service.publish.outbox import undelivered_from_ms
from service.store import Store, erasure
from service.store.rollup import DAY_MS


def test_retention_keeps_for_a_month_what_any_destination_has_not_taken(tmp_path):
    links = [LinkStatus(name="any", error=None, sent_seq=seq) for seq in (None, 3, 1)]

    def expire(day):
        box.put("retention_clock", (now_ms := MONDAY_MS + day * DAY_MS, 0))
        return erasure.expire(box, 1, now_ms, None, undelivered_from_ms(box, links))

    with Store(tmp_path, durable=False) as box:
        box.append([segment(0, 1), segment(1, 2), segment(2, 3)])
        assert undelivered_from_ms(box, links[:1]) is undelivered_from_ms(box, links[:2]) is None
        assert [expire(5), expire(30), expire(32)] == [1, 0, 2]
