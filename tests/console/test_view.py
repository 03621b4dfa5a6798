import base64
import re
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect
from sweeps import pose

from trocar.console import page_server
from trocar.console.view import PAGE, ViewPage
from trocar.core.frames import apply
from trocar.formats.images import decode_image
from trocar.formats.marked_points import read_point
from trocar.formats.volumes import Volume, write_volume
from trocar.ultrasound.outline_files import outline_file

GRID = pose((-40, 25, 10), (0.2, -0.3, 0.5)) @ np.diag([0.5, 0.6, 0.8, 1])
BALL_MM, RADIUS_MM = apply(GRID, np.array([50.0, 25, 22])), 7


@pytest.fixture
def ball(tmp_path):
    """A bright ball, off the middle of a turned grid."""
    points = apply(GRID, np.moveaxis(np.indices((50, 64, 80))[::-1], 0, -1))
    voxels = np.where(np.linalg.norm(points - BALL_MM, axis=-1) < RADIUS_MM, 200, 60).astype(np.uint8)
    write_volume(tmp_path / "ball.mha", Volume(voxels, GRID))
    return tmp_path / "ball.mha"


@pytest.fixture
def view(visit):
    with ExitStack() as servers:

        def open_files(*files, **options):
            page = visit(servers.enter_context(page_server(PAGE, ViewPage(files, **options).calls)))
            settle(page)
            return page

        yield open_files


def settle(page):
    expect(page.locator('.slice[aria-busy="false"]')).to_have_count(3)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def bright_box(page, number):
    """The left, top, right and bottom on the screen of what is white in a slice, above its scale bar."""
    settle(page)
    sheet = page.locator(".slice canvas").nth(number)
    pixels = decode_image(base64.b64decode(sheet.evaluate("sheet => sheet.toDataURL()").split(",")[1]))
    rows, columns = np.nonzero(pixels[:-30].min(axis=-1) > 170)
    box = sheet.bounding_box()
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) + [box["x"], box["y"]] * 2


def picked(page):
    return np.array(page.get_by_label("Point, LPS mm").input_value().split(","), float)


def test_clicking_a_ball_picks_its_centre_and_measures_its_width(view, ball, tmp_path):
    page = view(ball, output=tmp_path / "picked.mrk.json")
    for number in range(3):
        left, top, right, bottom = bright_box(page, number)
        page.mouse.click((left + right) / 2, (top + bottom) / 2)
    assert picked(page) == pytest.approx(BALL_MM, abs=0.5)
    page.get_by_text("Save point").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert read_point(tmp_path / "picked.mrk.json") == pytest.approx(picked(page), abs=0.01)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_text("Copy").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == page.get_by_label("Point, LPS mm").input_value()

    left, top, right, bottom = bright_box(page, 0)
    page.get_by_role("button", name="Measure").click()
    for x in (left, right):
        page.mouse.click(x, (top + bottom) / 2)
    assert float(page.locator(".number").inner_text()) == pytest.approx(2 * RADIUS_MM, abs=1)


def test_the_wheel_steps_through_slices_and_the_level_changes_the_greys(view, ball):
    page = view(ball)
    before = picked(page)
    page.locator(".slice canvas").first.hover()
    page.mouse.wheel(0, -100)
    expect(page.get_by_label("Point, LPS mm")).to_have_value(re.compile(f",{before[2] + 0.5:.2f}$"))
    ball_width = np.ptp(bright_box(page, 0)[::2])
    page.get_by_label("Window").press("Home")
    page.get_by_label("Level").press("Home")  # The ball's blurred rim turns white too.
    assert np.ptp(bright_box(page, 0)[::2]) > ball_width + 3


@pytest.mark.parametrize("name", ["ball.seg.nrrd", "ball.stl"])
def test_an_outline_is_drawn_on_the_ball_in_every_slice_and_in_space(ball, name):
    outline_file(ball, ball.with_name(name), at=BALL_MM)
    calls = ViewPage([ball.with_name(name), ball]).calls
    (layer,) = calls["start"](None)["layers"]
    drawn = [layer["vertices"]]
    for axis in range(3):
        wanted = {"axis": axis, "position_mm": BALL_MM[axis] + 2, "window": 100, "level": 100}
        drawn.append(np.vstack(calls["slice"](wanted)["outlines"][0]))
    for points in drawn:
        assert np.linalg.norm(points - BALL_MM, axis=1) == pytest.approx(RADIUS_MM, abs=0.8)


def test_a_real_volume_and_its_sweep_fit_a_laptop_and_a_tablet(view, data, tmp_path):
    folder = data / "recordings" / "plus_spine_sweep"
    names = "SpinePhantomFreehandReconstructed.mha", "SpinePhantomFreehand.igs.mha"
    page = view(*(folder / name for name in names), *folder.glob("*FreehandReconstructionOnly.xml"))
    for width, height in ((1440, 900), (768, 1024)):
        page.set_viewport_size({"width": width, "height": height})
        settle(page)
        page.screenshot(path=tmp_path / f"view-{width}.png")
        for part in page.locator("canvas, button, input").all():
            box = part.bounding_box()
            assert box["x"] + box["width"] <= width and box["y"] + box["height"] <= height
        assert min(sheet.bounding_box()["height"] for sheet in page.locator("canvas").all()) > 250


def test_files_that_cannot_be_placed_are_refused(trocar, ball, data):
    sweep = data / "recordings" / "plus_spine_sweep" / "SpinePhantomFreehand.igs.mha"
    for files, cause in (
        ([ball, ball], "both grey"),
        (["a.png"], "no place"),
        ([sweep], "PLUS configuration"),
    ):
        result = trocar("view", *files, "--no-browser")
        assert result.code == 2
        assert cause in result.err
