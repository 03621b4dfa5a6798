"""The scan panel of a rig with a camera."""

from console.bench import Bench, wait_until
from console.layout import cut_off
from playwright.sync_api import expect
from scan.watched import watched

from trocar.procedures.scan.choosing import build


def test_a_click_in_the_picture_shows_a_plan_that_is_swept_once_enabled(console, tmp_path):
    phantom, settings = watched("stereo", 0)
    session = Bench(build(phantom.site.calibration(), settings), phantom, "scan", poll_s=0.2)
    page = console(session)
    expect(page.locator("#cause")).to_contain_text("No region is chosen")
    expect(page.locator(".hint")).to_have_text("Click the middle of the region")
    wait_until(lambda: session.supervisor.streams["picture"].accepted > 1)
    page.locator(".camera .canvas").click()
    expect(page.locator(".hint")).to_have_text("Followed 0.0 mm")
    (click,) = [action.value for action in session.actions if action.name == "region"]
    assert abs(click[0] - 0.5) < 0.01 and abs(click[1] - 0.5) < 0.01 and click[2] == 16

    page.locator(".camera .canvas").click()
    page.click("#enable")
    expect(page.locator(".verdict strong")).to_have_text("SWEEP")
    assert [action.name for action in session.actions].count("region") == 1
    expect(page.get_by_role("switch", name="New region")).to_be_disabled()
    assert cut_off(page, tmp_path / "camera") == []
