"""The vein panel on its phantom."""

from console.bench import Bench, wait_until
from playwright.sync_api import expect

from trocar.phantoms import rehearse
from trocar.procedures import build_guide


def test_a_click_chooses_the_site_and_a_jerk_frees_the_needle(console, tmp_path):
    phantom, calibration, *_ = rehearse("vein")
    session = Bench(build_guide(calibration, {"draw_ul": 20_000}), phantom, "vein", poll_s=0.06)
    page = console(session)
    step = page.locator(".verdict strong")
    wait_until(lambda: session.outcome and "site_px" in session.outcome.readings)
    expect(step).to_have_text("MAP")
    column, row = session.outcome.readings["site_px"][0]
    expect(page.locator(".verdict")).to_contain_text("The robot proposes")
    page.screenshot(path=tmp_path / "map.png")
    box = page.locator(".infrared .canvas").bounding_box()
    scale = min(box["width"], box["height"]) / 256
    page.mouse.click(
        *(
            box[a] + box[b] / 2 + (c - 128) * scale
            for a, b, c in (("x", "width", column), ("y", "height", row))
        )
    )
    wait_until(lambda: session.actions)
    assert abs(session.actions[0].value[0] - column) + abs(session.actions[0].value[1] - row) < 3

    wait_until(lambda: not session.outcome.alarms)
    expect(page.locator(".verdict")).to_contain_text("You chose")
    assert set(session.outcome.readings["vein_in_reach"]) == {0, 1}
    expect(page.get_by_role("button", name="Another needle")).to_be_disabled()
    page.click("#enable")
    wait_until(lambda: session.outcome.readings["drawn_ul"] > 50, patience_s=120)
    expect(step).to_have_text("DRAW")
    page.get_by_role("switch", name="Move the arm").click()
    expect(page.get_by_role("switch", name="Move the arm")).to_be_checked()
    expect(page.locator(".tally")).to_contain_text("Attempts 1")
    page.screenshot(path=tmp_path / "draw.png")
    page.get_by_role("button", name="Jerk the arm").click()
    expect(page.locator("#state")).to_have_text("FAULT")
    expect(page.locator("#cause")).to_contain_text("let go of the needle")

    wait_until(lambda: session.outcome.readings["step"] == "map")
    page.screenshot(path=tmp_path / "stuck.png")
    page.get_by_role("button", name="Another needle").click()
    wait_until(lambda: not session.outcome.readings["awaits_again"])
