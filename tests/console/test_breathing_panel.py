"""The breathing panel on its phantom."""

import math

from console.bench import Bench, catch_up, heard
from console.layout import cut_off
from playwright.sync_api import expect

from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.procedures import build_guide


def number(page, title):
    readout = page.locator(".readout", has=page.get_by_role("heading", name=title, exact=True))
    return readout.locator(".number")


def written(value):
    return f"{value:.1f}".replace("-", "\N{MINUS SIGN}")


def watching_a_breath(console, session):
    page = console(session)
    session.stop_clock(lambda: session.outcome.readings["aim_mm"] is not None and session.outcome.operator)
    catch_up(page, session)
    return page


def gate_opens(page, session):
    session.stop_clock(lambda: session.outcome.commands["gate"][0])
    expect(page.locator(".verdict")).to_contain_text("INSERT")


def test_the_gate_the_needles_angles_an_entry_point_that_is_not_in_force_and_a_lost_sensor(console):
    phantom, calibration, settings, _ = rehearsal(0, with_tools=False)
    guide = build_guide(calibration, settings)
    session = Bench(guide, phantom, "breathing", settings=settings, poll_s=1.0, stopped=True)
    page = watching_a_breath(console, session)
    gate, field = page.locator(".verdict"), page.get_by_label("Entry x")
    expect(page.locator("#cause")).to_have_text("No alarms")
    expect(gate).to_contain_text("WAITGuidance is not enabled")
    with heard(session):
        page.click("#enable")
    gate_opens(page, session)
    assert cut_off(page) == []

    field.fill("20.04")
    session.stop_clock(lambda: "editing" in [alarm.code for alarm in session.outcome.alarms], math.inf)
    until_s = session.now + 5  # Over a breath.
    session.stop_clock(lambda: session.outcome.commands["gate"][0] or session.now > until_s)
    assert not session.outcome.commands["gate"][0]
    expect(gate).to_contain_text("WAITThe typed entry point is not set")
    for title in ("Azimuth", "Elevation", "Depth"):
        expect(number(page, title)).to_have_text("\N{EM DASH}")
    with heard(session):
        field.press("Escape")  # This also stops.
    session.let_pass(0.1)
    expect(field).to_have_value("10")
    with heard(session):
        page.click("#enable")

    with heard(session):
        field.fill("1e9")
        field.press("Enter")
    session.stop_clock(lambda: "action" in [alarm.code for alarm in session.outcome.alarms])
    catch_up(page, session)
    expect(gate).to_contain_text("WAITThe typed entry point is not set")
    expect(number(page, "Depth")).to_have_text("\N{EM DASH}")

    with heard(session):
        field.fill("20.04")
        page.get_by_role("button", name="Set").click()
    session.let_pass(0.1)
    expect(field).to_have_attribute("data-pending", "false")
    gate_opens(page, session)
    readings, entry = session.outcome.readings, [20.04, 45, 0]
    assert readings["entry_mm"].tolist() == entry
    expect(number(page, "Depth")).to_have_text(written(math.dist(entry, readings["target_mm"].value)))
    expect(number(page, "Azimuth")).to_have_text(written(math.degrees(readings["azimuth_rad"].value)))
    expect(number(page, "Elevation")).to_have_text(written(math.degrees(readings["elevation_rad"].value)))

    session.phantom.read = lambda now: []
    session.let_pass(3)
    expect(page.locator("#state")).to_have_text("PAUSED")
    expect(gate).to_contain_text("WAIT")
    expect(number(page, "Position x, y, z")).to_have_text("\N{EM DASH}")
    expect(page.locator("#streams li", has_text="fix")).to_have_attribute("data-tone", "idle")
    page.reload()
    expect(field).to_have_value("20.04")


def test_an_operator_clicks_the_target_steers_by_the_bullseye_and_places_the_needle(console):
    session = Bench.rehearsing("breathing", poll_s=1.0, stopped=True)
    page, tools = watching_a_breath(console, session), session.phantom.tools
    gate, note = page.locator(".verdict"), page.locator(".ultrasound .note")
    expect(note).to_have_text("Click the target in the picture")
    with heard(session):
        page.click("#enable")
    session.stop_clock(lambda: "could miss" in session.outcome.readings["gate_reason"])
    catch_up(page, session)
    expect(gate).to_contain_text("WAITThe needle could miss")

    box = page.locator(".ultrasound .canvas").bounding_box()
    side = min(box["width"], box["height"])
    x, y = ((tools.target_px + 0.5) / 128 - 0.5) * side + [box["width"] / 2, box["height"] / 2]
    with heard(session):
        page.mouse.click(box["x"] + x, box["y"] + y)
    readings = session.stop_clock(lambda: session.outcome.readings["seen_px"].value is not None)
    expect(note).to_contain_text("Following")
    assert math.dist(readings["seen_px"].value, tools.target_px) < 3

    def hold(key, until):
        with heard(session, 2):
            page.keyboard.down(key)
        session.stop_clock(until)
        with heard(session, 2):
            page.keyboard.up(key)

    for axis, keys in enumerate(("ad", "sw")):
        off_mm = session.outcome.readings["aim_across_mm"][axis]
        hold(
            keys[int(off_mm > 0)],
            lambda axis=axis, off_mm=off_mm: session.outcome.readings["aim_across_mm"][axis] / off_mm < 0.1,
        )
    hold("Space", lambda: math.dist(tools.needle.tip_mm, session.outcome.readings["aim_mm"]) < 2)
    gate_opens(page, session)
    true_mm = math.dist(*session.phantom.truth().values())
    expect(number(page, "Miss")).to_have_text(written(session.outcome.readings["miss_mm"].value))
    with heard(session):
        page.get_by_role("button", name="Mark as placed").click()
    session.let_pass(0.1)
    catch_up(page, session)
    assert abs(float(number(page, "Final error").inner_text()) - true_mm) < 1
    assert cut_off(page) == []

    tools.in_use.remove("needle")
    session.let_pass(1)
    expect(gate).to_contain_text("WAITThe needle is hidden")
    expect(number(page, "Miss")).to_have_text("\N{EM DASH}")
