"""Sending events: subscribers, MQTT, webhooks and the hub

All on loopback, where the consumers share the machine with the service.
"""

SECTIONS = ("subscribers", "backlog")
