"""The Live view of a real service that watches a network camera on loopback."""

import contextlib

from playwright.sync_api import expect

from harness.rtsp import PASSWORD, network_camera
from harness.serving import serve, wait_until


def test_a_network_camera_that_loses_power_gets_advice_on_power_and_cable(page, tmp_path):
    with contextlib.ExitStack() as power:
        camera = power.enter_context(network_camera(tmp_path))
        address = f"rtsp://admin:{PASSWORD}@{camera.host}/main"
        with serve(address, env={"WORKFACE_POSE__APPEARANCE_HZ": "0"}) as server:
            wait_until(lambda: server.sources()[0]["frames"], "a frame")
            power.close()
            page.goto(server.url)
            banner = page.locator("#live-trouble")
            expect(banner).to_contain_text("Check the camera's power and its network cable")
            expect(banner).not_to_contain_text("password")
            page.goto("about:blank")
