"""The scan panel on its phantom."""

import numpy as np
from console.bench import Bench, wait_until
from playwright.sync_api import expect


def test_a_sweep_shows_its_coverage_and_a_drag_leads_the_probe(console, tmp_path):
    session = Bench.rehearsing("scan", poll_s=0.2)
    page = console(session)
    phase = page.locator(".verdict strong")
    expect(phase).to_have_text("HELD")
    expect(page.locator("#cause")).to_have_text("No alarms")
    page.click("#enable")
    expect(phase).to_have_text("SWEEP")
    wait_until(lambda: session.outcome.readings["coverage"] > 0.25, patience_s=90)
    page.screenshot(path=tmp_path / "sweep.png")

    page.get_by_role("button", name="Hands-on").click()
    expect(phase).to_have_text("HANDS-ON")
    box = page.locator(".map .canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    # The probe comes to rest about 3 mm behind the hand, where its pull falls under the breakaway force.
    wait_until(lambda: np.hypot(*session.outcome.readings["uvd_mm"][:2]) < 3.5, patience_s=90)
    page.mouse.up()
    page.get_by_role("switch", name="Whole arm").click()
    expect(page.get_by_role("switch", name="Whole arm")).to_be_checked()
    assert abs(session.phantom.truth()["force_n"] - 1) < 0.15
    session.poll_s = 0
    page.wait_for_timeout(200)
    page.screenshot(path=tmp_path / "hands-on.png")
    expect(page.locator(".covered")).to_have_text(
        f"{int(100 * session.outcome.readings['coverage'])}% imaged"
    )

    session.poll_s = 0.1
    session.inject("silence")
    expect(page.locator("#state")).to_have_text("PAUSED")
    expect(phase).to_have_text("HELD")
