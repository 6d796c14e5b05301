from harness.outages import deliver_through_kills


def test_a_subscriber_and_a_receiver_get_every_event_through_kills(tmp_path):
    stored, subscriber, receiver = deliver_through_kills(tmp_path, kills=1)
    assert len(stored) > 20
    assert subscriber.without_repeats() == receiver.without_repeats() == stored
