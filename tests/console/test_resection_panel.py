"""The resection panel on its phantom."""

from console.bench import Bench, catch_up, heard
from console.layout import cut_off
from playwright.sync_api import expect


def test_an_outline_is_corrected_and_accepted_and_the_footswitch_cuts(console):
    session = Bench.rehearsing("resection", poll_s=2.0, stopped=True)
    page = console(session)

    def press(name):
        with heard(session):
            page.get_by_role("button", name=name, exact=True).click()

    def reach(condition):
        readings = session.stop_clock(lambda: condition(session.outcome.readings))
        catch_up(page, session)
        return readings

    reach(lambda shown: session.outcome.operator and not session.outcome.alarms)
    press("Enable")
    reach(lambda shown: shown["stage"] == "review")
    expect(page.locator(".verdict strong")).to_have_text("REVIEW")
    page.get_by_role("button", name="Keep out", exact=True).click()
    box = page.locator(".resection-above .canvas").bounding_box()
    side = min(box["width"], box["height"])
    with heard(session):
        page.mouse.click(box["x"] + box["width"] / 2 + side / 3, box["y"] + box["height"] / 2 - side / 3)
    x_mm, y_mm, _ = reach(lambda shown: len(shown["keep_outs_mm"]) == 2)["keep_outs_mm"][-1]
    assert abs(x_mm - 8) < 0.3 and abs(y_mm - 8) < 0.3, "x runs right, and y up"
    assert cut_off(page) == []

    press("Accept")
    reach(lambda shown: shown["stage"] == "cut")
    with heard(session):
        page.keyboard.down("Space")
    reach(lambda shown: shown["firing"])
    expect(page.locator(".verdict")).to_have_attribute("data-tone", "warning")
    assert cut_off(page) == []
