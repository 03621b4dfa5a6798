import numpy as np
import pytest
from console.bench import Bench, wait_until
from playwright.sync_api import expect

from trocar.console import page_server
from trocar.console.micrograph import PAGE, MicrographPage
from trocar.formats.images import write_image
from trocar.formats.tables import read_table
from trocar.phantoms import rehearse
from trocar.phantoms.laser.rig import LaserPhantom
from trocar.procedures import build_guide
from trocar.studies.laser.trial import SETTINGS, Trial


@pytest.fixture(scope="module")
def rehearsal():
    return rehearse("laser")


def bench(rehearsal, **changes):
    settings = {**rehearsal.settings, **changes}
    return Bench(build_guide(rehearsal.calibration, settings), LaserPhantom(), "laser", settings=settings)


def enable(page):
    expect(page.locator(".verdict strong")).to_have_text("HOLD")
    page.click("#enable")
    expect(page.locator(".verdict strong")).to_have_text("READY")


def test_holding_the_key_cuts_until_the_automatic_stop(console, rehearsal, tmp_path):
    session = bench(rehearsal)
    page = console(session)
    enable(page)
    page.keyboard.down("Space")
    expect(page.locator(".verdict strong")).to_have_text("DONE")
    expect(page.locator(".laser-depth .number")).to_have_text("0.85")
    assert session.phantom.depth_mm == pytest.approx(0.85, abs=0.3)
    page.screenshot(path=tmp_path / "stopped.png")


def test_a_drawn_crossing_reaches_the_limit_and_raises_the_alarm(console, rehearsal, tmp_path):
    session = bench(rehearsal, auto_stop=False, target_mm=0.4)
    page = console(session)
    enable(page)
    page.get_by_label("Limit, mm").fill("0.9")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict strong")).to_have_text("READY")
    box = page.locator(".laser-view").bounding_box()
    for index, angle in enumerate(np.linspace(-0.6, np.pi + 0.6, 25)):
        x, y = 0.5 + 0.12 * np.sin(angle), 0.6 + 0.1 * np.sin(2 * angle)
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not index:
            page.mouse.down()
    page.mouse.up()
    wait_until(lambda: session.outcome.readings["length_mm"] > 8)
    page.keyboard.down("Space")
    expect(page.locator("#cause")).to_contain_text("may be as deep as the safety threshold")
    expect(page.locator("#state")).to_have_attribute("data-state", "paused")
    readings = session.outcome.readings
    assert session.phantom.truth()["deepest_mm"] < readings["depth_mm"].high95 < 0.9
    assert 1.6 * readings["depth_mm"].value == pytest.approx(0.88, abs=0.05)  # The guarded depth.
    assert readings["profile_mm"].max() > 1.6 * np.median(readings["profile_mm"])
    page.screenshot(path=tmp_path / "crossing.png")


@pytest.mark.parametrize(
    ("label", "reading", "value"),
    [("Target, mm", "target_mm", 0.4), ("Limit, mm", "threshold_mm", 1.0), ("Power, W", "power_w", 2.0)],
)
def test_a_value_that_is_typed_blocks_the_beam_until_it_is_in_force(
    console, rehearsal, label, reading, value
):
    session = bench(rehearsal)
    page = console(session)
    enable(page)
    page.get_by_label(label).fill(str(value))
    page.keyboard.down("Space")
    expect(page.locator(".verdict")).to_contain_text("Press Enter")
    wait_until(lambda: not session.outcome.commands["permit"][0])
    session.operate("footswitch", True)  # As a pedal on the floor would.
    until_s = session.now + 0.5
    wait_until(lambda: session.now > until_s)
    assert session.phantom.depth_mm == 0
    session.operate("footswitch", False)
    page.keyboard.up("Space")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict strong")).to_have_text("READY")
    assert session.outcome.readings[reading] == value


def test_a_cut_far_past_its_target_is_not_done_and_an_unmeasured_specimen_says_so(
    console, rehearsal, tmp_path
):
    session = bench(rehearsal, target_mm=0.68)
    session.run = session.run.model_copy(update={"controls": {"footswitch": "Footswitch"}})
    page = console(session)
    enable(page)
    page.keyboard.down("Space")
    expect(page.locator(".verdict strong")).to_have_text("DONE")
    page.keyboard.up("Space")
    expect(page.locator(".laser-specimen")).to_contain_text("Specimen not measured")
    for label, value in (("Target, mm", "0.3"), ("Measured, mm", "0.8")):
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(page.locator(".verdict strong")).to_have_text("TOO DEEP")
    expect(page.locator(".laser-specimen")).to_contain_text("Specimen measured in 1 cut")
    page.screenshot(path=tmp_path / "past.png")
    page.get_by_role("button", name="New site").click()
    expect(page.locator(".laser-specimen")).to_contain_text("times as fast")
    page.get_by_text("New specimen").click()
    expect(page.locator(".laser-specimen")).to_contain_text("Specimen not measured")
    page.get_by_role("switch", name="Areas").click()
    view = page.locator(".laser-view > .canvas")
    view.drag_to(view, source_position={"x": 400, "y": 300}, target_position={"x": 480, "y": 380})
    wait_until(lambda: "an area" in session.outcome.readings.get("uncovered", ""))


def test_a_trial_hides_the_gauge_at_first_and_scores_the_true_depths(console, rehearsal, tmp_path):
    session = bench(rehearsal, **SETTINGS)
    trial, true_mm = Trial(session, cuts_each=1), []
    page = console(trial)
    enable(page)
    for number in (1, 2):
        expect(page.locator(".card h2").first).to_contain_text(f"Cut {number} of 2")
        expect(page.locator(".laser-gauge")).to_be_visible(visible=number == 2)
        page.keyboard.down("Space")
        wait_until(lambda: session.phantom.depth_mm > 0.4)
        page.keyboard.up("Space")
        wait_until(lambda: not session.outcome.readings["firing"])
        true_mm.append(session.phantom.depth_mm)
        page.screenshot(path=tmp_path / f"trial{number}.png")
        page.get_by_text("This cut is finished").click()
        wait_until(lambda: len(trial.depths_mm) == len(true_mm))
    assert not trial.running
    expect(page.locator(".verdict strong")).to_have_text("RESULT")
    expect(page.locator(".verdict")).to_contain_text(f"{abs(true_mm[1] - 0.85):.2f} mm with the gauge")
    assert list(trial.report().figures.values()) == pytest.approx(np.abs(np.array(true_mm) - 0.85))


def test_clicking_a_tilted_section_adds_its_depth_to_the_table(visit, tmp_path):
    y, x = np.mgrid[:600, :900]
    along, below = 0.96 * (x - 450) + 0.28 * (y - 200), 0.96 * (y - 200) - 0.28 * (x - 450)
    pixels = np.where(below > 300 * np.exp(-((along / 50) ** 2)), 170, 25).astype(np.uint8)
    pixels[556:564, 650:850] = 255
    write_image(tmp_path / "section.png", pixels)
    measuring = MicrographPage(tmp_path / "section.png", tmp_path / "cuts.csv", {"exposure_s": 3.5})
    with page_server(PAGE, measuring.calls) as address:
        page = visit(address)
        box = page.locator(".canvas").bounding_box()
        scale = min(box["width"] / 900, box["height"] / 600)
        middle_x, middle_y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for x, y in [(650, 560), (850, 560), (162, 116), (738, 284), (366, 488)]:
            page.mouse.click(middle_x + scale * (x - 450), middle_y + scale * (y - 300))
        expect(page.get_by_role("status")).to_contain_text("Enter the scale bar's length")
        expect(page.get_by_text("Add to cuts.csv")).to_be_disabled()
        page.get_by_label("Scale bar, mm").fill("0.5")
        page.get_by_text("Add to cuts.csv").click()
        expect(page.get_by_role("status")).to_contain_text("Added")
        assert float(page.locator(".number").inner_text()) == pytest.approx(0.75, abs=0.01)
        page.screenshot(path=tmp_path / "measure.png")
    saved = read_table(tmp_path / "cuts.csv").numbers(["exposure_s", "depth_mm"])
    assert saved.ravel() == pytest.approx([3.5, 0.75], abs=0.01)


def test_a_large_section_gets_the_interval_of_the_screen_and_micrometres_are_refused(visit, tmp_path):
    write_image(tmp_path / "section.png", np.zeros((3648, 5472), np.uint8))
    measuring = MicrographPage(tmp_path / "section.png", tmp_path / "cuts.csv", {"exposure_s": 3.5}, 500)
    with page_server(PAGE, measuring.calls) as address:
        page = visit(address)
        page.wait_for_function("document.querySelector('.canvas')?.clientWidth > 100")
        page.wait_for_timeout(500)  # For the picture to be decoded.
        box = page.locator(".canvas").bounding_box()
        middle_x, middle_y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for x, y in [(0, 200), (101, 200), (-200, -100), (200, -100), (0, 69)]:  # Each a pixel out, at most.
            page.mouse.click(middle_x + x, middle_y + y)
        expect(page.get_by_role("status")).to_contain_text("500 um is 0.5")
        expect(page.get_by_text("Add to cuts.csv")).to_be_disabled()
        page.get_by_label("Scale bar, mm").fill("0.5")
        page.get_by_text("Add to cuts.csv").click()
        expect(page.get_by_role("status")).to_contain_text("Added")
    assert measuring.saved.low95 < 0.85 < measuring.saved.high95
