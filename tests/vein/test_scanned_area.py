import csv
import json

import cv2
import numpy as np
import pytest

from trocar.formats.images import list_images, read_image, write_image
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Contact, render_duplex
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Vessel
from trocar.procedures.vein import Label, Segmenter
from trocar.vision.vessels.scanned_area import find_scanned_area

SCANNER, LIMB = Scanner(28, 22, (220, 280)), Limb(5_000_000)
LEFT, TOP = 150, 110


@pytest.fixture(scope="module")
def tissue():
    """A 4 mm vein, 10 mm deep."""
    section = Vessel(Label.VEIN, 4, -110, 4).section(0, 10, 0)
    return render_duplex(LIMB, [section], SCANNER, np.random.default_rng(0)).b_mode


def on_a_screen(picture, black=0, bar=0):
    screen = np.full((420, 560), black, np.uint8)
    screen[:50] = bar or black
    screen[TOP : TOP + 220, LEFT : LEFT + 280] = picture
    for words, place in (("DOE, JANE 1970", (160, 35)), ("L12-5", (8, 200)), ("MI 0.8", (470, 200))):
        cv2.putText(screen, words, place, cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2, cv2.LINE_AA)
    return cv2.putText(screen, "LEFT ARM", (220, 380), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)


def leaning(picture, degrees):
    """Black outside sides that lean out by that much."""
    inset = round(len(picture) / 2 * np.tan(np.radians(degrees)))
    corners = [[(inset, 0), (279 - inset, 0), (279, 110), (279, 219), (0, 219), (0, 110)]]
    return picture * cv2.fillPoly(np.zeros_like(picture), np.array(corners), 1)


@pytest.mark.parametrize(("black", "bar"), [(0, 0), (0, 90), (16, 0), (16, 140)])
@pytest.mark.parametrize("quality", [100, 75])
def test_the_picture_is_found_on_a_screen(tissue, black, bar, quality):
    _, stored = cv2.imencode(".jpg", on_a_screen(tissue, black, bar), [cv2.IMWRITE_JPEG_QUALITY, quality])
    area = find_scanned_area(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE))
    edges = [edge for span in area.window for edge in (span.start, span.stop)]
    assert edges == pytest.approx([TOP, TOP + 220, LEFT, LEFT + 280], abs=6)
    assert not area.refusal


@pytest.mark.parametrize("streamed", [False, True])
def test_no_name_survives_and_depth_counts_from_the_skin(trocar, tmp_path, tissue, streamed):
    air = render_duplex(LIMB, [], SCANNER, np.random.default_rng(0), None, Contact(coupling=0)).b_mode
    for index, picture in enumerate((air, tissue)):
        write_image(tmp_path / "in" / f"{index}.png", on_a_screen(picture))
    options = ["--modality", "us", "--spacing", 0.1, "-o", tmp_path / "out", *["--sequence"] * streamed]
    assert trocar("vein", "segment", tmp_path / "in", *options).code == 0
    (row,) = csv.DictReader((tmp_path / "out" / "vessels.csv").read_text().splitlines())
    assert [float(row["across_mm"]), float(row["depth_mm"])] == pytest.approx([14, 10], abs=0.3)
    assert np.argwhere(read_image(tmp_path / "out" / "1.png")).mean(axis=0) == pytest.approx(
        [210, 290], abs=2
    )
    for overlay in list_images(tmp_path / "out" / "overlays"):
        assert np.less(read_image(overlay).shape[:2], (230, 290)).all()


def test_a_fan_is_refused_with_the_reason_and_a_trapezoid_is_not(trocar, tmp_path, tissue):
    for name, degrees in (("fan", 32), ("trapezoid", 15)):
        write_image(tmp_path / "in" / f"{name}.png", leaning(tissue, degrees))
    command = "vein", "segment", tmp_path / "in", "--modality", "us", "-o", tmp_path / "out", "--json"
    result = json.loads(trocar(*command).out)
    assert "1 of 2 frames (fan): a curved or sector probe" in result["notes"][0]
    assert not read_image(tmp_path / "out" / "fan.png").any()
    assert read_image(tmp_path / "out" / "trapezoid.png")[100, 140]
    trocar(*command, "--any-probe")
    assert read_image(tmp_path / "out" / "fan.png")[100, 140]


def test_real_livers_are_refused_and_real_necks_and_limbs_are_not(data):
    def refused(folder):
        return [bool(find_scanned_area(read_image(file)).refusal) for file in list_images(folder)[1::20]]

    assert all(refused(data / "lesions" / "us-liver-lesion-aul" / "images"))
    for name in ("us-artery-vein-ubpd", "us-nerve-vessel-usgra"):
        assert not any(refused(data / "vessels" / name / "images"))


def test_a_live_stream_is_never_cut_or_refused(tissue):
    sight = Segmenter("us").step(leaning(tissue, 32), 0)
    assert sight.area is None
    assert sight.mask[100, 140]


def test_a_colour_bar_over_the_tissue_is_left_out_and_flow_is_not(tissue):
    picture = cv2.circle(cv2.cvtColor(tissue, cv2.COLOR_GRAY2RGB), (140, 100), 18, (200, 0, 0), -1)
    picture[60:90, 8:38] = np.linspace((255, 255, 0), (120, 0, 0), 30)[:, None]
    assert [round(one.column_px / 10) for one in Segmenter("us").still(picture).vessels] == [14]
    assert not find_scanned_area(picture).inside[60:90, 8:38].any()


def test_a_coloured_name_is_cut_off_and_flow_in_the_dark_is_not(tissue):
    picture = cv2.cvtColor(np.pad(tissue, ((60, 80), (0, 0))), cv2.COLOR_GRAY2RGB)
    cv2.putText(picture, "DOE, JANE", (20, 35), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 220, 0), 2)
    rows, _ = find_scanned_area(cv2.circle(picture, (140, 320), 8, (220, 0, 0), -1)).window
    assert (rows.start, rows.stop) == pytest.approx((60, 360), abs=4)
