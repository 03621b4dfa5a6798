"""Take console.png during the resection demo. Needs Playwright, and `chromium` on PATH."""

import shutil
import sys
from collections import deque
from pathlib import Path

from playwright.sync_api import sync_playwright

from trocar.console import console_server
from trocar.phantoms import rehearse
from trocar.procedures import build_guide

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from console.bench import Bench, catch_up, heard

SEED, LAYER, REMOVED = 2, 2, 0.6


def take(page, session):
    """The session's clock stops for the page, so a slow machine does not lose the lease."""

    def reach(condition):
        session.stop_clock(lambda: condition(session.outcome.readings))
        catch_up(page, session)

    session.stop_clock(lambda: session.outcome.operator and not session.outcome.alarms)
    catch_up(page, session)
    with heard(session):
        page.click("#enable")
    reach(lambda shown: shown["stage"] == "review")
    with heard(session):
        page.get_by_role("button", name="Accept", exact=True).click()
    reach(lambda shown: shown["stage"] == "cut")
    page.mouse.move(0, 0)
    with heard(session):
        page.keyboard.down("Space")
    reach(lambda shown: shown["layer"] >= LAYER and shown["removed"] > REMOVED)
    firing = deque([False], 6)  # For long enough that every view has been drawn with the beam on.
    reach(lambda shown: firing.append(shown["firing"]) or all(firing))


def main():
    phantom, calibration, settings, _ = rehearse("resection", SEED)
    guide = build_guide(calibration, settings)
    session = Bench(guide, phantom, "resection", settings=settings, poll_s=2.0, stopped=True)
    with sync_playwright() as playwright, console_server(session, stale_after_s=600) as address:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(300_000)
        page.goto(address)
        take(page, session)
        page.screenshot(path=Path(__file__).with_name("console.png"))


if __name__ == "__main__":
    main()
