"""Remakes docs/pictures by following the tutorials, and by working the demos in a browser.

Arguments choose scenes by name. It needs Playwright, and `chromium` on PATH.
"""

import io
import math
import shutil
import sys
import tempfile
from collections import deque
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from trocar.console import console_server
from trocar.phantoms import rehearse
from trocar.procedures import build_guide
from trocar.runtime import Rig, open_replay

DOCS = Path(__file__).resolve().parent
sys.path.append(str(DOCS.parent / "tests"))
from console.bench import Bench, catch_up, heard  # noqa: E402
from manual.tutorials import follow  # noqa: E402

PATIENCE_S = 600


def save(name, picture):
    """With a palette, which makes the file a third of the size."""
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    few = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    few.save(DOCS / "pictures" / f"{name}.png", optimize=True)


@contextmanager
def operating(page, procedure, guide, phantom, settings):
    """The session's clock runs only within `reach`, so a slow machine gives the same picture."""
    session = Bench(guide, phantom, procedure, settings=settings, poll_s=2.0, stopped=True)

    def reach(condition):
        session.stop_clock(lambda: condition(session.outcome.readings))
        catch_up(page, session)

    with console_server(session, stale_after_s=PATIENCE_S) as address:
        page.goto(address)
        reach(lambda _: session.outcome.operator and not session.outcome.alarms)
        press(page, session, "Enable")
        yield session, reach


def press(page, session, button):
    with heard(session):
        page.get_by_role("button", name=button).click()
    page.mouse.move(0, 0)


def first_recording(page, folder):
    follow(DOCS / "tutorials" / "first-recording.md", folder)
    replay = open_replay(folder / "first.mcap")
    replay.seek(14)
    with console_server(replay, stale_after_s=PATIENCE_S) as address:
        page.goto(address)
        page.wait_for_function(
            """() => parseFloat(document.querySelector("#clock").dateTime.slice(2)) > 21
                && document.querySelector(".verdict").textContent.includes("INSERT")"""
        )
        save("first-replay", page.screenshot())
    page.set_viewport_size({"width": 1000, "height": 1000})
    page.goto((folder / "fit.html").as_uri())
    save("first-fit", page.locator("figure").first.screenshot())


def probe_to_needle(page, folder):
    follow(DOCS / "tutorials" / "probe-to-needle.md", folder)
    save("needle-wires", min((folder / "seen").iterdir()).read_bytes())
    phantom, calibration, settings, _ = rehearse("breathing")
    own = Rig.load(folder / "rig.toml").settings
    guide, tools = build_guide(calibration, settings | own, file=folder / "rig.toml"), phantom.tools
    with operating(page, "breathing", guide, phantom, settings) as (session, reach):

        def hold(key, until):
            with heard(session, 2):
                page.keyboard.down(key)
            reach(until)
            with heard(session, 2):
                page.keyboard.up(key)

        reach(lambda shown: session.now > 2)
        box = page.locator(".ultrasound .canvas").bounding_box()
        x, y = ((tools.target_px + 0.5) / 128 - 0.5) * min(box["width"], box["height"])
        with heard(session):
            page.mouse.click(box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y)
        reach(lambda shown: session.now > 20 and "could miss" in shown["gate_reason"])
        save("needle-aim", page.screenshot())
        for axis, keys in enumerate(("ad", "sw")):
            off_mm = session.outcome.readings["aim_across_mm"][axis]
            hold(
                keys[int(off_mm > 0)], lambda shown, a=axis, mm=off_mm: shown["aim_across_mm"][a] / mm < 0.05
            )
        reach(lambda shown: shown["gate"])
        hold("Space", lambda shown: math.dist(tools.needle.tip_mm, shown["aim_mm"]) < 1.2)
        reach(lambda shown: shown["gate"] and shown["miss_mm"].value < 1)
        press(page, session, "Mark as placed")
        reach(lambda shown: shown["final_error_mm"].value is not None)
        save("needle-placed", page.screenshot())


def own_procedure(page, folder):
    follow(DOCS / "tutorials" / "own-procedure.md", folder)
    save("touch-force", (folder / "touch.png").read_bytes())
    sys.path.append(str(folder))
    from touch_guide import Settings, TouchGuide
    from touch_phantom import rehearsal

    phantom, calibration, _, _ = rehearsal(0)
    page.set_viewport_size({"width": 1280, "height": 480})
    with operating(page, "touch", TouchGuide(calibration, Settings()), phantom, {}) as (session, reach):
        reach(lambda shown: shown["force_n"].value > 0.9)
        press(page, session, "Unplug the sensor")
        reach(lambda _: session.outcome.state == "paused")
        expect(page.locator("#state")).to_have_text("PAUSED")
        save("touch-console", page.screenshot())


def resection(page, folder):
    phantom, calibration, settings, _ = rehearse("resection", seed=2)
    guide = build_guide(calibration, settings)
    page.set_viewport_size({"width": 1600, "height": 900})
    with operating(page, "resection", guide, phantom, settings) as (session, reach):
        reach(lambda shown: shown["stage"] == "review")
        with heard(session):
            page.get_by_role("button", name="Accept", exact=True).click()
        reach(lambda shown: shown["stage"] == "cut")
        page.mouse.move(0, 0)
        with heard(session):
            page.keyboard.down("Space")
        reach(lambda shown: shown["layer"] >= 2 and shown["removed"] > 0.6)
        firing = deque([False], 6)  # For long enough that every view has been drawn with the beam on.
        reach(lambda shown: firing.append(shown["firing"]) or all(firing))
        save("console", page.screenshot())


SCENES = {scene.__name__: scene for scene in (first_recording, probe_to_needle, own_procedure, resection)}

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for name in sys.argv[1:] or SCENES:
            print(name, flush=True)
            with (
                tempfile.TemporaryDirectory() as folder,
                browser.new_page(viewport={"width": 1440, "height": 860}) as page,
            ):
                page.set_default_timeout(PATIENCE_S * 1000)
                SCENES[name](page, Path(folder))
