"""What the shared widgets draw, read back from their pixels, in a stand-alone page."""

import numpy as np
import pytest
from console.bench import wait_until
from console.layout import cut_off
from playwright.sync_api import expect

from trocar.console import page_server
from trocar.console.micrograph import PAGE, MicrographPage
from trocar.core.errors import InputError
from trocar.formats.images import write_image

PIXEL = """async (canvas, [x, y]) => {
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  return [...canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data];
}"""


def refuse(value):
    raise InputError(f"<b>{value}</b> is too deep")


@pytest.fixture
def mounted(visit):
    """`mounted(body) -> Page`, where `body` is that of a page's `mount(call)`, with the widgets as `w`."""
    with page_server("trial", {"refuse": refuse}) as address:

        def mount(body):
            page = visit("about:blank")
            script = f"""import * as w from "./static/widgets.js";
                export const title = "Trial";
                export async function mount(call) {{ {body} }}"""
            page.route(
                address + "page.js", lambda route: route.fulfill(body=script, content_type="text/javascript")
            )
            page.goto(address)
            return page

        yield mount


def test_a_trace_draws_its_band_and_leaves_a_gap_where_the_value_is_withheld(mounted):
    canvas = mounted("""
        const plot = w.trace({seconds: 10, series: [{color: "#ff0000"}]});
        for (let step = 0; step <= 100; step++) {
          const withheld = step > 40 && step < 60;
          plot.push(step / 10, [withheld ? {value: null} : {value: 0, low95: -1, high95: 1}]);
        }
        return plot.element;""").locator("canvas")
    red, green, _, opacity = canvas.evaluate(PIXEL, [0.8, 0.25])
    assert (red, green) == (255, 0) and 0 < opacity < 255
    assert canvas.evaluate(PIXEL, [0.52, 0.25])[3] == canvas.evaluate(PIXEL, [0.8, 0.05])[3] == 0


def test_the_nearer_face_of_a_mesh_hides_the_farther_from_either_side(mounted):
    page = mounted("""
        const wall = (x) => [[x, -20, -20], [x, 20, -20], [x, 0, 20]];
        const color = (face) => (face ? [0, 0, 255] : [255, 0, 0]);
        const paint = (draw) => draw.mesh([...wall(5), ...wall(-5)], [[0, 1, 2], [3, 4, 5]], {color});
        return w.scene(paint, {azimuth: 0, elevation: 0}).element;""")
    canvas = page.locator("canvas")
    red, _, blue, _ = canvas.evaluate(PIXEL, [0.5, 0.5])
    assert red > blue == 0
    page.mouse.move(300, 400)
    page.mouse.down()
    page.mouse.move(770, 400)  # Half a turn.
    red, _, blue, _ = canvas.evaluate(PIXEL, [0.5, 0.5])
    assert blue > red == 0


def test_a_refused_call_gives_its_reason_and_a_withheld_number_its_lower_bound(mounted):
    page = mounted("""
        const depth = w.readout("Depth", {unit: "mm"});
        await call("refuse", 3).catch(({message}) => depth.set({value: null, low95: 1.24, reason: message}));
        return depth.element;""")
    expect(page.locator(".readout")).to_have_text("Depth≥ 1.2mm<b>3</b> is too deep.")


def test_the_check_of_the_layout_finds_text_that_is_clipped_overlaps_or_is_drawn_off_a_canvas(mounted):
    page = mounted("""
        const narrow = (text, overflow) =>
          w.h("div", {style: {width: "2rem", whiteSpace: "pre", overflow}}, text);
        const drawn = w.canvas((pen, width) => w.label(pen, "Drawn text", [width - 20, 20]));
        const row = w.h(".row", {}, narrow("A long word", "visible"), "Next");
        return w.card("Whole", narrow("Clipped text", "hidden"), row, drawn);""")
    page.get_by_text("Whole").wait_for()
    found = {each.partition(": ")[2] for each in cut_off(page)}
    assert found == {"Clipped text", "Next (over A long word)", "Drawn text (drawn)"}


def test_zooming_keeps_the_pixel_under_the_pointer_and_a_drag_marks_nothing(visit, tmp_path):
    write_image(tmp_path / "section.png", np.zeros((600, 900), np.uint8))
    measuring, marked = MicrographPage(tmp_path / "section.png", tmp_path / "cuts.csv", {}, 0.5), []
    measure = measuring.calls["measure"]
    with page_server(
        PAGE, {**measuring.calls, "measure": lambda m: marked.append(m) or measure(m)}
    ) as address:
        page = visit(address)
        canvas = page.locator("canvas")
        wait_until(lambda: canvas.evaluate(PIXEL, [0.5, 0.3])[3])
        page.mouse.click(400, 400)
        page.mouse.click(500, 400)
        page.mouse.wheel(0, -480)
        wait_until(
            lambda: canvas.evaluate(PIXEL, [0.5, 0.001])[3] and canvas.evaluate(PIXEL, [0.001, 0.5])[3]
        )
        page.mouse.click(500, 400)
        page.mouse.click(900, 400)
        page.mouse.down()
        page.mouse.move(700, 300, steps=2)
        page.mouse.up()
        canvas.evaluate(PIXEL, [0, 0])
        page.mouse.click(500, 500)
        page.get_by_label("Obliquity").fill("75")
        expect(page.get_by_role("status")).to_contain_text("The obliquity must be at most 60°, not 75°")
        assert cut_off(page) == []
    (start, end), (same, further) = np.array(marked[0]["scale_bar"]), np.array(marked[0]["surface"])
    assert same == pytest.approx(end, abs=0.1) and further - same == pytest.approx(end - start, abs=0.1)
    assert marked[0]["floor"] == pytest.approx(same + (end - start)[0] / 2, abs=0.1)
