import csv
import json
import shutil

import cv2
import numpy as np
import onnx
import PIL.Image
import pytest

from trocar.formats.images import read_image, write_image
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Contact, Doppler, render_duplex
from trocar.phantoms.rendering.infrared import Sensor, moving_forearm
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Vessel
from trocar.procedures.vein import Label, Segmenter
from trocar.vision.vessels.evaluation import evident_modality
from trocar.vision.vessels.labelled import list_cases
from trocar.vision.vessels.networks import SHIPPED
from trocar.vision.vessels.scores import dice

SCANNER = Scanner(28, 22, (220, 280))


@pytest.fixture(scope="module")
def duplex():
    """Two and a half seconds at 10 Hz of a 4 mm vein and a 3 mm artery, 7 and 9 mm deep, pressed once."""
    rng, limb = np.random.default_rng(0), Limb(5_000_000)
    vein, artery = Vessel(Label.VEIN, 4, -110, 4), Vessel(Label.ARTERY, 3, 350, 25)
    press = zip(np.arange(25) * 0.12, np.interp(np.arange(25), (3, 9, 12, 18), (0, 5, 5, 0)), strict=True)
    sections = ([vein.section(-4, 7, *moment), artery.section(4, 9, *moment)] for moment in press)
    return [render_duplex(limb, pair, SCANNER, rng, Doppler()) for pair in sections]


def save(folder, images, suffix=".png"):
    for index, image in enumerate(images):
        write_image(folder / f"f{index}{suffix}", image)
    return folder


def table(folder):
    return list(csv.DictReader((folder / "vessels.csv").read_text().splitlines()))


def segment(trocar, source, output, *options, modality="us"):
    return trocar("vein", "segment", source, "--modality", modality, "-o", output, *options)


def test_stills_get_masks_of_unknown_kind_and_no_millimetres(trocar, tmp_path, duplex):
    source = save(tmp_path / "in", [frame.b_mode for frame in duplex[:2]], ".jpg")
    assert segment(trocar, source, tmp_path / "out").code == 0
    mask = read_image(tmp_path / "out" / "f1.png")
    assert set(np.unique(mask)) == {0, Label.UNKNOWN}
    assert dice(mask > 0, duplex[1].labels > 0) > 0.85
    assert {(row["kind"], row["diameter_mm"]) for row in table(tmp_path / "out")} == {("unknown", "")}
    assert read_image(tmp_path / "out" / "overlays" / "f0.jpg").shape == (220, 280, 3)


def test_a_sequence_names_and_measures_both_vessels(trocar, tmp_path, duplex):
    source = save(tmp_path / "in", [frame.image for frame in duplex])
    assert segment(trocar, f"{source}@10Hz", tmp_path / "out", "--sequence", "--spacing", 0.1).code == 0
    rows, mask = table(tmp_path / "out"), read_image(tmp_path / "out" / "f24.png")
    last = {row["kind"]: [float(row["depth_mm"]), float(row["diameter_mm"])] for row in rows[-2:]}
    assert last == {"vein": pytest.approx([7, 4], abs=0.35), "artery": pytest.approx([9, 3], abs=0.35)}
    assert len({row["track"] for row in rows}) == 2
    for row, true_mm in zip(sorted(rows[-2:], key=lambda row: row["kind"]), (3, 4), strict=True):
        assert 0.5 * true_mm < float(row["diameter_low95_mm"]) < true_mm < float(row["diameter_high95_mm"])
    assert all(dice(mask == kind, duplex[-1].labels == kind) > 0.85 for kind in (Label.VEIN, Label.ARTERY))


def test_hazard_13_steady_colour_alone_names_no_vein(trocar, tmp_path, duplex):
    source = save(tmp_path / "in", [frame.image for frame in (duplex[:3] + duplex[19:]) * 2])
    segment(trocar, f"{source}@10Hz", tmp_path / "out", "--sequence")
    rows = table(tmp_path / "out")
    assert "steady flow but not seen to collapse" in {row["reason"] for row in rows}
    assert "vein" not in {row["kind"] for row in rows}


def test_a_compressed_video_is_a_sequence(trocar, tmp_path, duplex):
    video = cv2.VideoWriter(str(tmp_path / "cine.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (280, 220))
    for frame in duplex:
        video.write(frame.image[..., ::-1])
    video.release()
    result = json.loads(segment(trocar, tmp_path / "cine.avi", tmp_path / "out", "--json").out)
    assert result["frames"] == 25
    assert set(np.unique(read_image(tmp_path / "out" / "cine_00024.png"))) == {0, Label.VEIN, Label.ARTERY}


def test_hazard_1_a_frozen_picture_is_not_steady_flow(duplex):
    segmenter = Segmenter("us", by_flow=True)
    frozen = [segmenter.step(duplex[2].image, tick / 10) for tick in range(25)]
    assert {vessel.kind for sight in frozen for vessel in sight.vessels} == {Label.UNKNOWN}


def test_nothing_is_found_in_a_blank_frame_in_noise_or_in_the_air():
    rng = np.random.default_rng(0)
    pictures = [np.full((300, 400), level, np.uint8) for level in (0, 128, 255)]
    pictures.append(rng.integers(256, size=(300, 300, 3), dtype=np.uint8))
    air = render_duplex(Limb(0), [], SCANNER, rng, Doppler(), Contact(coupling=0)).image
    for modality, extra in (("us", [air]), ("nir", [])):
        segmenter = Segmenter(modality)
        for picture in pictures + extra:
            assert not segmenter.still(picture).mask.any()
            assert not segmenter.step(picture, 0).vessels


def test_a_long_frame_keeps_its_geometry(duplex):
    (first, second) = sorted(
        Segmenter("us").still(duplex[0].b_mode[:130]).vessels, key=lambda one: one.column_px
    )
    assert (first.column_px, first.row_px, second.column_px) == pytest.approx((99.5, 69.5, 179.5), abs=2)


def test_a_stereo_pair_gives_veins_and_disparity(trocar, tmp_path):
    (frame,) = moving_forearm(5_000_002, Sensor(), 1)
    save(tmp_path, frame[:2])
    result = segment(
        trocar, tmp_path / "f0.png", tmp_path / "out", "--right", tmp_path / "f1.png", modality="nir"
    )
    assert result.code == 0
    assert dice(read_image(tmp_path / "out" / "f0.png") == Label.VEIN, frame.labels > 0) > 0.6
    assert (
        np.nanmedian(np.abs(read_image(tmp_path / "out" / "disparity" / "f0.pfm") - frame.disparity_px)) < 1
    )


@pytest.mark.parametrize(
    ("file", "frames"),
    [("dicom_ultrasound/OBXXXX1A_rle_2frame.dcm", 2), ("dicom_ultrasound/gdcm-US-ALOKA-16.dcm", 1)],
)
def test_dicom_gets_a_mask_of_its_size_for_each_frame(trocar, tmp_path, data, file, frames):
    import pydicom

    assert segment(trocar, data / "recordings" / file, tmp_path).code == 0
    header = pydicom.dcmread(data / "recordings" / file)
    assert [read_image(mask).shape for mask in tmp_path.glob("*.png")] == [
        (header.Rows, header.Columns)
    ] * frames


def test_a_folder_of_dicom_files_and_videos_is_segmented_file_by_file(trocar, tmp_path, data, duplex):
    source = save(tmp_path / "in", [duplex[0].b_mode])
    shutil.copy(data / "recordings" / "dicom_ultrasound" / "gdcm-US-ALOKA-16.dcm", source / "IM0001")
    (source / "notes.txt").write_text("left arm")
    video = cv2.VideoWriter(str(source / "cine.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (280, 220))
    for frame in duplex[:2]:
        video.write(frame.image[..., ::-1])
    video.release()
    assert segment(trocar, source, tmp_path / "out").code == 0
    assert {mask.stem for mask in (tmp_path / "out").glob("*.png")} == {
        "f0",
        "IM0001",
        "cine_00000",
        "cine_00001",
    }


def test_a_crop_of_a_screen_gives_the_same_vessels_and_leaves_out_the_name(trocar, tmp_path, duplex):
    screen = cv2.putText(np.pad(duplex[0].b_mode, ((60, 20), (90, 40))), "DOE, JANE", (5, 30), 0, 1, 255)
    save(tmp_path, [duplex[0].b_mode, screen])
    segment(trocar, tmp_path / "f0.png", tmp_path / "plain")
    assert segment(trocar, tmp_path / "f1.png", tmp_path / "out", "--crop", "90,60,280,220").code == 0
    mask = read_image(tmp_path / "out" / "f1.png")
    assert np.array_equal(mask[60:-20, 90:-40], read_image(tmp_path / "plain" / "f0.png"))
    assert read_image(tmp_path / "out" / "overlays" / "f1.jpg").shape == (220, 280, 3)


def test_deep_pictures_give_the_same_mask_whatever_their_range(duplex):
    grey, segmenter = duplex[0].b_mode, Segmenter("us")
    plain, hot = segmenter.still(grey).mask > 0, grey * np.uint16(4)
    hot[4, 4] = 65535
    for picture in (hot, grey * np.uint16(4) + 20000, grey / 4.0 - 64, grey * np.float32(1e-6)):
        assert dice(segmenter.still(picture).mask > 0, plain) > 0.95


def test_wires_in_a_plus_sequence_are_not_vessels(trocar, tmp_path, data):
    sweep = data / "recordings" / "plus_format_variants" / "NwirePhantomFreehandCropped.igs.mha"
    result = json.loads(segment(trocar, sweep, tmp_path, "--json").out)
    assert result["frames"] == len(list(tmp_path.glob("NwirePhantomFreehandCropped_*.png"))) > 1
    assert result["vein_sightings"] == result["artery_sightings"] == 0


def test_images_and_drawn_masks_are_never_replaced(trocar, tmp_path, duplex):
    images, masks = (
        save(tmp_path / "images", [duplex[0].b_mode]),
        save(tmp_path / "masks", [duplex[0].labels]),
    )
    for source, output in ((images, images), (images / "f0.png", images), (images, masks)):
        before = (output / "f0.png").read_bytes()
        assert segment(trocar, source, output).code == 2
        assert (output / "f0.png").read_bytes() == before
    assert [segment(trocar, images, tmp_path / "out").code for _ in range(2)] == [0, 0]


def test_bad_input_names_its_cause(trocar, tmp_path, duplex):
    twins = save(save(tmp_path / "twins", [duplex[0].b_mode]), [duplex[0].b_mode], ".jpg")
    tiny = save(tmp_path / "tiny", [np.zeros((4, 4), np.uint8)])
    for source, options, cause in (
        (twins, (), "would collide"),
        (tiny, (), "at least 16 pixels"),
        (tmp_path / "absent.png", (), "absent.png"),
        (tiny, ("--model", SHIPPED["nir"]), "--modality nir"),
        (tiny, ("--spacing", 0), "positive"),
        (tiny, ("--crop", "1,2,3"), "four whole numbers"),
        (tiny, ("--crop", "0,0,30,30"), "outside the picture"),
        (tiny, ("--right", tiny), "only near-infrared"),
    ):
        result = segment(trocar, source, tmp_path / "out", *options)
        assert (result.code, cause in result.err) == (2, True), result.err


@pytest.mark.parametrize("axes", ["N, 1, H, W", "1, 160, 224, 1"])
def test_a_labs_own_network_is_used(trocar, tmp_path, axes):
    dark_is_vessel = """<ir_version: 8, opset_import: ["": 17]>
        net (float[AXES] image) => (float[AXES] logit) <float level = {0.25}, float gain = {40}>
        { below = Sub(level, image)  logit = Mul(below, gain) }"""
    onnx.save(onnx.parser.parse_model(dark_is_vessel.replace("AXES", axes)), tmp_path / "own.onnx")
    picture = cv2.circle(np.full((200, 240), 128, np.uint8), (90, 120), 30, 0, -1)
    source = save(tmp_path / "in", [picture])
    assert segment(trocar, source, tmp_path / "out", "--model", tmp_path / "own.onnx").code == 0
    assert dice(read_image(tmp_path / "out" / "f0.png") > 0, picture == 0) > 0.97
    assert [row["diameter_low95_px"] for row in table(tmp_path / "out")] == [""]


def test_evaluate_reads_binary_palette_and_renumbered_masks_alike(trocar, tmp_path, duplex):
    vessel = (duplex[0].labels > 0).astype(np.uint8)
    save(tmp_path / "images", [duplex[0].b_mode])

    def scores(*options):
        return trocar("vein", "evaluate", tmp_path, "--modality", "us", "--json", *options)

    save(tmp_path / "masks", [vessel * 255])
    plain = json.loads(scores("--report", tmp_path / "page.html").out)
    found = Segmenter("us").still(duplex[0].b_mode).mask > 0
    assert plain["f1"] == pytest.approx(dice(found, vessel > 0))
    assert plain["roc_area"] > 0.99
    assert plain["confusion_px"][3]["found_unknown"] == (found & (vessel > 0)).sum()
    indexed = PIL.Image.fromarray(vessel)
    indexed.putpalette([0, 0, 0, 128, 0, 0])
    indexed.save(tmp_path / "masks" / "f0.png")
    assert json.loads(scores().out) == plain
    save(tmp_path / "masks", [vessel * 2 + 7])
    assert "the value 7" in scores().err
    assert json.loads(scores("--labels", "9=Vessel").out) == plain | {"notes": plain["notes"][:-1]}
    shutil.rmtree(tmp_path / "masks")
    assert scores().code == 2


@pytest.mark.parametrize(
    "text",
    [
        "image,mask,\nimages/f0.png,masks/f0.png,\n",
        "Left arms,\n,\nImage,Mask\nimages/f0.png,masks/f0.png\n",
        "sep=;\r\nimage;mask\r\nimages\\f0.png;masks\\f0.png\r\n",
    ],
)
def test_an_index_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "index.csv").write_text(text)
    (case,) = list_cases(tmp_path, "us", "1=vessel")
    assert case.files == [(tmp_path / "images" / "f0.png", tmp_path / "masks" / "f0.png")]


def test_an_index_in_capitals_counts_and_an_empty_cell_is_refused(trocar, tmp_path):
    (tmp_path / "Index.CSV").write_text("image,mask\na.png,b.png\n,c.png\n")
    assert (
        "line 3: an image or a mask is not named"
        in trocar("vein", "evaluate", tmp_path, "--modality", "us").err
    )


@pytest.mark.parametrize(
    ("name", "labels", "modality"),
    [("nir-forearm-veincv", "1=vein", "nir"), ("us-nerve-vessel-usgra", "2=vessel", "us")],
)
def test_the_modality_is_told_from_labelled_images(data, monkeypatch, name, labels, modality):
    monkeypatch.setattr("trocar.vision.vessels.evaluation._TRIED", 3)
    assert evident_modality(data / "vessels" / name, labels) == modality


def test_the_shipped_networks_are_small_and_have_cards():
    for name, file in SHIPPED.items():
        assert file.stat().st_size < 3e6
        assert file.name in file.with_name(f"vein-{name.removesuffix('-stereo')}.md").read_text()


@pytest.mark.parametrize(("scatter_mm", "good"), [(0.05, True), (0.25, False)])
def test_a_fit_says_first_whether_a_needle_can_trust_it(trocar, tmp_path, scatter_mm, good):
    rng = np.random.default_rng(0)
    pixels = rng.uniform(10, 190, (30, 2))
    tips = np.c_[pixels, 0.1 * (pixels - (100, 0)) + rng.normal(0, scatter_mm, pixels.shape)]
    header = "column_px,row_px,across_mm,depth_mm"
    np.savetxt(tmp_path / "tips.csv", tips, delimiter=",", header=header, comments="")
    save(tmp_path, [np.zeros((200, 200), np.uint8)])
    said = trocar(
        "vein", "fit", tmp_path / "f0.png", "--tips", tmp_path / "tips.csv", "-o", tmp_path / "a.json"
    )
    assert said.out.startswith("GOOD ENOUGH" if good else "NOT GOOD ENOUGH")
