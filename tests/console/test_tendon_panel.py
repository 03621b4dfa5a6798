"""The tendon panel on its phantom."""

import numpy as np
from console.bench import Bench, heard, wait_until
from playwright.sync_api import expect

from trocar.models.tendon.excitation import plan
from trocar.phantoms.tendon import TendonPhantom
from trocar.procedures import build_guide
from trocar.procedures.tendon.collection import as_calibration


def test_a_locked_elbow_the_switch_for_adaptation_and_steering_with_the_pointer(console):
    session = Bench.rehearsing("tendon", poll_s=0.1, stopped=True)
    page = console(session)
    status = page.locator(".verdict")

    def press(role, name):
        """At a set moment, since at some places on its path a locked elbow looks like a shifted tracker."""
        with heard(session):
            page.get_by_role(role, name=name).click()

    def is_adapted():
        shown = session.outcome.readings
        return shown["diagnosis"] and (shown["error_mm"] or 9) < 0.3

    session.let_pass(1)
    expect(status).to_contain_text("HOLDING")
    expect(page.locator("#cause")).to_have_text("No alarms")
    press("button", "Enable")
    session.let_pass(2)
    expect(status).to_contain_text("TRACKING")

    press("button", "Lock elbow 1")
    session.stop_clock(is_adapted)
    expect(status).to_contain_text("lbow1 does not follow its motor")
    press("switch", "Adaptation")
    session.let_pass(1)
    expect(status).to_contain_text("CHANGED")
    press("button", "Forget what was learned")
    session.stop_clock(lambda: (session.outcome.readings["error_mm"] or 0) > 3)
    expect(status).to_contain_text("OFF PATH")
    press("switch", "Adaptation")
    session.stop_clock(is_adapted)
    session.start_clock()

    page.get_by_role("switch", name="Teleoperate").click()
    wait_until(lambda: session.outcome.readings["teleoperating"])
    pad = page.locator(".pad .canvas")
    expect(pad).to_have_attribute("data-steerable", "true")
    start = session.outcome.readings["wanted_mm"]
    pixels = np.round(-start[:2] * [10, -10])  # Towards the axis, which is in reach from anywhere.
    box = pad.bounding_box()
    x, y = box["x"] + box["width"] // 2, box["y"] + box["height"] // 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + pixels[0], y + pixels[1], steps=5)
    goal = start[:2] + 0.25 * 25.4 / 96 * pixels * [1, -1]
    wait_until(lambda: np.linalg.norm(session.outcome.readings["wanted_mm"][:2] - goal) < 0.01)
    wait_until(lambda: np.linalg.norm(session.phantom.truth()["tip_mm"][:2] - goal) < 0.3)
    page.mouse.up()
    wait_until(lambda: not session.outcome.readings["clutch"])
    page.mouse.move(x - 100, y - 100)  # The clutch is released, so this moves nothing.

    page.get_by_role("button", name="Tracker shifts").click()
    wait_until(lambda: "SHIFTED" in status.inner_text())
    assert np.linalg.norm(session.phantom.truth()["tip_mm"][:2] - goal) < 1.5
    page.get_by_role("button", name="Accept the change").click()
    expect(status).to_contain_text("HOLDING")


def test_a_collection_shows_how_far_it_has_come(console):
    planned = as_calibration(plan("micro-iges-like", {}, 0.5, 4, 0))
    page = console(Bench(build_guide(planned, {}), TendonPhantom(0), "tendon", poll_s=0.1))
    expect(page.locator(".verdict")).to_contain_text("Keep the tool's ranges clear")
    page.click("#enable")
    expect(page.locator(".verdict")).to_contain_text("COLLECTED")
