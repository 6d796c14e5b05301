"""Many boxes and one hub, joined by NATS JetStream."""
