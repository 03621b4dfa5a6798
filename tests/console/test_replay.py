"""A recording in the console."""

import time

from console.bench import wait_until
from playwright.sync_api import expect
from runtime import toy

from trocar.core.alarms import Severity
from trocar.core.guide import Action
from trocar.formats.recording import Status
from trocar.runtime import open_replay, simulate


def test_a_replay_waits_for_the_page_has_no_controls_and_follows_its_slider_and_marks(serve, visit, tmp_path):
    alarms = {6.0: [(Severity.WARNING, "near")], 6.5: [], 14.0: [(Severity.FAULT, "force")]}

    def script(now):
        return [Action("alarm", alarms[round(now, 2)])] if round(now, 2) in alarms else []

    ticks = list(simulate(toy.Guide(), toy.Phantom(), 20.0, script))[::10]
    replay = open_replay(toy.write_recording(tmp_path / "run.mcap", ticks, status=Status({}, {}, {}, 0)))
    replay.speed = 1000
    address = serve(replay)
    time.sleep(0.3)  # Long enough to play it many times over.
    assert not replay.at_end
    page = visit(address)
    expect(page.locator("#label")).to_have_text("REPLAY")
    expect(page.get_by_label("Speed")).to_have_value("1000")
    wait_until(lambda: replay.at_end)
    expect(page.locator("#supervisor button:visible")).to_have_count(0)

    replay.speed = 0
    marks = page.locator(".marks button")
    expect(marks).to_have_count(2)
    marks.first.click()
    expect(page.locator("#clock")).to_have_text("0:06")
    expect(page.locator("#severity")).to_have_text("WARNING")
    page.get_by_label("Time").fill("9.55")
    expect(page.locator("#clock")).to_have_text("0:09")
    expect(page.locator("#panel")).to_contain_text(f"{abs(ticks[95].outcome.readings['level_mm'].value):.2f}")

    page.get_by_label("Speed").select_option("8")
    page.get_by_role("button", name="Play").click()
    wait_until(lambda: replay.at_end)
    expect(page.locator("#play")).to_have_text("Play")
    assert replay.speed == 8
