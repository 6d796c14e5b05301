"""Chooses where events go. Nothing leaves the box unless the site file names a destination."""

import logging

from service.domain.site import Site
from service.publish.link import Publisher

log = logging.getLogger(__name__)


def publishers(site: Site, *, is_hub: bool, throw_away: bool) -> list[Publisher]:
    """Return a task for each destination. A client library is imported only if it is used."""
    tasks: list[Publisher] = []
    if site.fleet.broker and throw_away:
        log.info("A replay without --data-dir is not sent to the hub.")
    elif site.fleet.broker and not is_hub:
        from service.publish.fleet.publisher import publisher

        tasks.append(publisher(site.fleet))
    if site.mqtt.url:
        from service.publish.mqtt import mqtt_publisher

        tasks.append(mqtt_publisher(site.mqtt, is_hub=is_hub))
    for name, webhook in site.webhooks.items():
        from service.publish.webhooks import webhook_publisher

        tasks.append(webhook_publisher(name, webhook))
    return tasks
