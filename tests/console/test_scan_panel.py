"""The scan panel on its phantom."""

import numpy as np
from console.bench import Bench, catch_up, heard
from console.layout import cut_off
from playwright.sync_api import expect

from trocar.formats.volumes import read_volume
from trocar.runtime import start_demo


def reach(page, session, phase):
    session.stop_clock(lambda: session.outcome.readings["phase"] == phase)
    catch_up(page, session)


def press(page, session, name):
    with heard(session):
        page.get_by_role("button", name=name, exact=True).click()


def test_a_keep_out_is_drawn_a_force_set_a_sweep_explained_and_a_drag_leads_the_probe(console):
    session = Bench.rehearsing("scan", poll_s=2.0, stopped=True)
    page = console(session)
    phase = page.locator(".verdict strong")
    session.stop_clock(lambda: session.outcome.operator and not session.outcome.alarms)
    session.let_pass(0.1)
    expect(phase).to_have_text("HELD")
    expect(page.locator("#streams li[data-tone=ill]")).to_have_count(0)

    page.get_by_role("switch", name="Draw keep-out").click()
    session.let_pass(0.1)
    expect(page.get_by_role("switch", name="Draw keep-out")).to_be_checked()
    box = page.locator(".map .canvas").bounding_box()
    middle, side = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]), box["height"]
    page.mouse.move(*middle + side * np.array([-0.5, -0.3]))
    page.mouse.down()
    for corner in [(0.5, -0.3), (0.5, -0.5), (-0.5, -0.5)]:
        page.mouse.move(*middle + side * np.array(corner))
    with heard(session, 2):
        page.mouse.up()
        page.get_by_label("Set force").fill("1.2")
        page.keyboard.press("Enter")
    session.stop_clock(lambda: not session.outcome.alarms)
    session.let_pass(0.1)
    by_v = (session.outcome.readings["coverage_map"] == 1).sum(axis=0)
    assert np.argmax(by_v) > 0.6 * len(by_v), "the top of the map is where v is greatest"

    press(page, session, "Enable")
    reach(page, session, "sweep")
    expect(page.get_by_label("Set force")).not_to_be_editable()
    readings = session.stop_clock(lambda: session.outcome.readings["progress"] == 1, 120)
    expect(page.locator(".covered")).to_have_text(f"{int(100 * readings['coverage'])}% imaged")
    expect(page.locator(".verdict")).to_contain_text("% is too near a keep-out")
    assert cut_off(page) == []

    press(page, session, "Hands-on")
    reach(page, session, "hands-on")
    box = page.locator(".map .canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    with heard(session):
        page.mouse.down()
    # The probe comes to rest about 3 mm behind the hand, where its pull falls under the breakaway force.
    session.stop_clock(lambda: np.hypot(*session.outcome.readings["uvd_mm"][:2]) < 3.5)
    page.mouse.up()
    page.get_by_role("switch", name="Whole arm").click()
    expect(page.get_by_role("switch", name="Whole arm")).to_be_checked()
    reach(page, session, "zero")
    reach(page, session, "hands-on")
    session.let_pass(0.5)
    assert abs(session.phantom.truth()["force_n"] - 1.2) < 0.15


def test_a_demo_that_is_not_recorded_saves_its_volume_and_leaves_nothing_behind(console, tmp_path):
    with start_demo("scan") as session:
        page = console(session)
        page.get_by_role("button", name="Save volume").click()
        expect(page.get_by_role("status")).to_contain_text("No frame was taken in contact")
        # On a busy machine the page may lose the lease, which pauses.
        page.wait_for_function(
            """() => document.getElementById("enable").click()
              || parseInt(document.querySelector(".covered").textContent) > 10""",
            polling=500,
        )
        page.click("#stop")
        with page.expect_download() as download:
            page.get_by_role("button", name="Save volume").click()
        download.value.save_as(tmp_path / "volume.mha")
    assert read_volume(tmp_path / "volume.mha").voxels.any()
    assert not session.recorded_to.parent.exists()
