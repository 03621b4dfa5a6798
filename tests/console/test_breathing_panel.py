"""The breathing panel, on its phantom and in a replay."""

import math

import numpy as np
from console.bench import Bench, wait_until
from playwright.sync_api import expect

from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.procedures import build_guide
from trocar.runtime import open_replay, start_demo


def number(page, title):
    readout = page.locator(".readout", has=page.get_by_role("heading", name=title, exact=True))
    return readout.locator(".number")


def written(value):
    return f"{value:.1f}".replace("-", "\N{MINUS SIGN}")


def without_tools():
    phantom, calibration, settings, _ = rehearsal(0, with_tools=False)
    return Bench(build_guide(calibration, settings), phantom, "breathing", settings=settings, poll_s=0.1)


def test_the_gate_the_needles_angles_and_a_lost_sensor(console):
    session = without_tools()
    page = console(session)
    gate = page.locator(".verdict")
    wait_until(lambda: session.outcome and session.outcome.readings["aim_mm"] is not None)
    expect(page.locator("#cause")).to_have_text("No alarms")
    expect(gate).to_contain_text("WAITGuidance is not enabled")
    page.click("#enable")
    wait_until(lambda: "INSERT" in gate.inner_text())

    entry = np.round(session.outcome.readings["aim_mm"] + [30, 40, 120])
    for axis, value in zip("xyz", entry, strict=True):
        page.get_by_label(f"Entry {axis}").fill(str(value))
    page.get_by_role("button", name="Set").click()
    wait_until(lambda: np.array_equal(session.outcome.readings["entry_mm"], entry))
    session.poll_s = 0
    page.wait_for_timeout(200)
    readings = session.outcome.readings
    expect(number(page, "Depth")).to_have_text(written(math.dist(entry, readings["target_mm"].value)))
    expect(number(page, "Azimuth")).to_have_text(written(math.degrees(readings["azimuth_rad"].value)))
    expect(number(page, "Elevation")).to_have_text(written(math.degrees(readings["elevation_rad"].value)))

    session.phantom.read = lambda now: []
    session.poll_s = 0.1
    expect(page.locator("#state")).to_have_text("PAUSED")
    expect(gate).to_contain_text("WAIT")
    expect(number(page, "Position x, y, z")).to_have_text("\N{EM DASH}")


def test_no_angle_and_no_insert_is_shown_beside_an_entry_point_that_is_not_in_force(console):
    session = without_tools()
    page = console(session)
    gate, field = page.locator(".verdict"), page.get_by_label("Entry x")
    wait_until(lambda: session.outcome and session.outcome.readings["aim_mm"] is not None)
    page.click("#enable")
    wait_until(lambda: "INSERT" in gate.inner_text())

    field.fill("20.04")
    expect(gate).to_contain_text("WAITThe typed entry point is not set")
    for title in ("Azimuth", "Elevation", "Depth"):
        expect(number(page, title)).to_have_text("\N{EM DASH}")
    wait_until(lambda: "editing" in [alarm.code for alarm in session.outcome.alarms])
    until_s = session.outcome.time_s + 5  # Over a breath.
    while (outcome := session.outcome).time_s < until_s:
        assert not outcome.commands["gate"][0]
        assert "INSERT" not in gate.inner_text()
        page.wait_for_timeout(20)
    field.press("Escape")
    expect(field).to_have_value("10")
    page.click("#enable")  # Escape also stops.

    field.fill("1e9")
    field.press("Enter")
    wait_until(lambda: "action" in [alarm.code for alarm in session.outcome.alarms])
    expect(gate).to_contain_text("WAITThe typed entry point is not set")
    expect(number(page, "Depth")).to_have_text("\N{EM DASH}")

    field.fill("20.04")
    field.press("Enter")
    wait_until(lambda: "INSERT" in gate.inner_text())
    assert session.outcome.readings["entry_mm"].tolist() == [20.04, 45, 0]
    page.reload()
    expect(field).to_have_value("20.04")


def test_an_operator_clicks_the_target_steers_by_the_bullseye_and_places_the_needle(console, tmp_path):
    session = Bench.rehearsing("breathing", poll_s=0.1)
    page, tools = console(session), session.phantom.tools
    page.set_viewport_size({"width": 1440, "height": 900})
    gate, note = page.locator(".verdict"), page.locator(".ultrasound .note")
    expect(note).to_have_text("Click the target in the picture")
    wait_until(lambda: session.outcome.readings["aim_mm"] is not None)
    page.click("#enable")
    expect(gate).to_contain_text("WAITThe needle could miss")

    def hold_still():
        session.poll_s = 0
        page.wait_for_timeout(300)
        return session.outcome.readings

    hold_still()
    box = page.locator(".ultrasound .canvas").bounding_box()
    side = min(box["width"], box["height"])
    x, y = ((tools.target_px + 0.5) / 128 - 0.5) * side + [box["width"] / 2, box["height"] / 2]
    page.mouse.click(box["x"] + x, box["y"] + y)
    page.screenshot(path=tmp_path / "askew.png")
    session.poll_s = 0.1
    expect(note).to_contain_text("Following")
    assert math.dist(hold_still()["seen_px"].value, tools.target_px) < 3

    session.poll_s = 0.04
    for axis, keys in enumerate(("ad", "sw")):
        off_mm = session.outcome.readings["aim_across_mm"][axis]
        page.keyboard.down(key := keys[int(off_mm > 0)])
        wait_until(lambda a=axis, off_mm=off_mm: session.outcome.readings["aim_across_mm"][a] / off_mm < 0.1)
        page.keyboard.up(key)
    page.keyboard.down("Space")
    wait_until(lambda: math.dist(tools.needle.tip_mm, session.outcome.readings["aim_mm"]) < 4)
    page.keyboard.up("Space")
    wait_until(lambda: "INSERT" in gate.inner_text())
    readings, true_mm = hold_still(), math.dist(*session.phantom.truth().values())
    expect(number(page, "Miss")).to_have_text(written(readings["miss_mm"].value))
    page.screenshot(path=tmp_path / "aimed.png")
    page.get_by_role("button", name="Mark as placed").click()
    wait_until(lambda: session.actions[-1].name == "placed")
    session.poll_s = 0.1
    expect(number(page, "Final error")).not_to_have_text("\N{EM DASH}")
    assert abs(float(number(page, "Final error").inner_text()) - true_mm) < 1

    tools.in_use.remove("needle")
    expect(gate).to_contain_text("WAITThe needle is hidden")
    expect(number(page, "Miss")).to_have_text("\N{EM DASH}")
    page.screenshot(path=tmp_path / "hidden.png")


def test_a_replay_is_labelled_has_no_controls_and_follows_its_slider(console, tmp_path):
    path = tmp_path / "run.mcap"
    with start_demo("breathing", record=path, seconds=20, scripted=True, paced=False) as live:
        wait_until(lambda: not live.running, patience_s=120)
    replay = open_replay(path)
    replay.speed = 0
    page = console(replay)
    expect(page.locator("#label")).to_have_text("REPLAY")
    expect(page.locator("#supervisor button:visible")).to_have_count(0)

    reference = open_replay(path)
    reference.speed = 0
    for time_s in (17.5, 9.5):
        reference.seek(time_s)
        target = reference.poll()[-1].outcome.readings["target_mm"].value
        page.get_by_label("Time").fill(str(time_s))
        expect(page.locator("#clock")).to_have_text(f"0:{int(time_s):02}")
        expect(number(page, "Position x, y, z")).to_have_text(" ".join(map(written, target)))

    page.get_by_label("Speed").select_option("8")
    page.get_by_role("button", name="Play").click()
    wait_until(lambda: replay.at_end)
    expect(page.locator("#play")).to_have_text("Play")
    assert replay.speed == 8
