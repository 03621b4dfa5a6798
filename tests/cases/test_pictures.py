"""Pictures, masks, videos and stereo calibrations as labs have them."""

import csv
import json
import shutil
from pathlib import Path

import cv2
import nrrd
import numpy as np
import PIL.Image
import PIL.ImageOps
import pydicom
import pytest
import scipy.io
import yaml
from formats.test_dicom import write_dicom
from vision.painted import CAMERAS

from trocar.core.errors import InputError
from trocar.formats.images import read_frames, read_image, write_image
from trocar.formats.inspection import inspect
from trocar.formats.sources import open_source
from trocar.formats.stereo_calibration import read_stereo_calibration
from trocar.formats.stereo_frames import read_pairs
from trocar.vision.rectification import Rectifier
from trocar.vision.vessels.labelled import list_cases

CASES = Path(__file__).parent
LAYOUTS = CASES / "stereo-calibration-layouts"
NOISE = np.random.default_rng(0).integers(1, 255, (5, 20, 24, 3), dtype=np.uint8)
KINDS = np.zeros((20, 24), np.uint8)
KINDS[3:8, 4:9], KINDS[11:16, 14:21] = 1, 2


def vessels(trocar, source, folder, *options):
    result = trocar("vein", "segment", source, "--modality", "us", "-o", folder, *options)
    assert result.code == 0, result.err
    return list(csv.DictReader((folder / "vessels.csv").read_text().splitlines()))


@pytest.mark.parametrize(
    "case", ["exif-mask/turned", *(f"label-exports/{n}" for n in ("alpha", "colour", "slicer"))]
)
def test_exported_masks_score_as_plain_ones(trocar, case):
    def mean_dice(folder):
        return json.loads(trocar("vein", "evaluate", folder, "--modality", "us", "--json").out)["mean_dice"]

    plain = (CASES / case).with_name("upright" if "exif" in case else "plain")
    assert 0.98 < mean_dice(CASES / case) == pytest.approx(mean_dice(plain), abs=0.001)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_rotation_is_applied_once(tmp_path, suffix, orientation):
    exif, path = PIL.Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274] = orientation
    stored = PIL.Image.fromarray(NOISE[0, ..., 0])
    stored.save(path, exif=exif, quality=100, lossless=True) if suffix != "tif" else stored.save(
        path, exif=exif
    )
    stored.getexif()[274] = orientation
    np.testing.assert_allclose(
        np.atleast_3d(read_image(path))[..., 0], PIL.ImageOps.exif_transpose(stored), atol=2
    )


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_what_is_transparent_is_black_unless_the_channel_is_unused(tmp_path, suffix):
    for alpha, expected in ((255 * (KINDS > 0), NOISE[0] * (KINDS > 0)[..., None]), (0 * KINDS, NOISE[0])):
        rgba = PIL.Image.fromarray(np.dstack([NOISE[0], alpha]).astype(np.uint8))
        rgba.save(tmp_path / f"a.{suffix}", lossless=True, exact=True)
        np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), expected)


def labels_from(folder, mask, labels=None):
    write_image(folder / "images" / "a.png", NOISE[0])
    (folder / "masks").mkdir(exist_ok=True)
    if isinstance(mask, np.ndarray):
        mask = PIL.Image.fromarray(mask)
    if mask is not None:
        mask.save(folder / "masks" / ("a.tif" if mask.mode == "F" else "a.png"))
    return next(list_cases(folder, "us", labels)[0].read()).labels


def painted(*colours):
    return np.array(colours, np.uint8)[KINDS]


def with_palette(indices, palette, **info):
    image = PIL.Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    image.info |= info
    return image


@pytest.mark.parametrize(
    "mask",
    [
        painted((0, 0, 0, 0), *[(0, 0, 0, 255)] * 2),
        painted((255, 255, 255, 0), *[(255, 0, 0, 90)] * 2),
        painted((0, 0, 0, 255), *[(0, 200, 0, 255)] * 2),
        painted((255, 0), *[(255, 255)] * 2),
        KINDS > 0,
        (KINDS > 0) * np.uint16(65535),
        (KINDS > 0) * np.float32(1),
        with_palette(KINDS == 0, [255, 0, 0, 0, 0, 0]),
        with_palette(KINDS == 0, [0, 0, 0, 9, 9, 9], transparency=1),
    ],
    ids=range(9),
)
def test_one_mark_in_any_form_is_a_vessel(tmp_path, mask):
    np.testing.assert_array_equal(labels_from(tmp_path, mask), 3 * (KINDS > 0))


def test_several_colours_must_be_named(tmp_path):
    mask = painted((0, 0, 0), (0, 0, 255), (255, 0, 0))
    with pytest.raises(InputError, match="--labels '#0000ff=artery,#ff0000=vein'"):
        labels_from(tmp_path, mask)
    for form in (mask, with_palette(KINDS, [0, 0, 0, 0, 0, 255, 255, 0, 0])):
        np.testing.assert_array_equal(labels_from(tmp_path, form, "#FF0000=artery, #0000ff=vein"), KINDS)


def test_black_on_white_is_not_taken_for_one_huge_vessel(tmp_path):
    mask = (KINDS == 0) * np.uint8(255)
    with pytest.raises(InputError, match="covers most of every mask"):
        labels_from(tmp_path, mask)
    np.testing.assert_array_equal(labels_from(tmp_path, mask, "0=vessel"), 3 * (KINDS > 0))


@pytest.mark.parametrize("layered", [False, True])
def test_slicers_segments_go_by_name_and_land_where_they_were_cropped_from(tmp_path, layered):
    def save(*names):
        cropped = KINDS[3:16, 4:21].T[..., None]
        voxels = np.array([cropped == 2, cropped == 1] if layered else (3 - cropped) % 3, np.uint8)
        header = {
            "kinds": ["list"] * layered + ["domain"] * 3,
            "Segmentation_ReferenceImageExtentOffset": "4 3 0",
        }
        for number, name in enumerate(names):
            facts = {"Name": name, "Layer": number * layered, "LabelValue": 1 if layered else number + 1}
            header |= {f"Segment{number}_{key}": str(value) for key, value in facts.items()}
        nrrd.write(str(tmp_path / "masks" / "a.seg.nrrd"), voxels, header)

    (tmp_path / "masks").mkdir()
    save("Carotid artery", "Jugular vein")
    np.testing.assert_array_equal(labels_from(tmp_path, None), KINDS)
    save("Needle", "IJV")
    with pytest.raises(InputError, match="needle"):
        labels_from(tmp_path, None)
    np.testing.assert_array_equal(labels_from(tmp_path, None, "IJV=vein"), KINDS == 1)


@pytest.mark.parametrize(
    ("name", "labels"), [("cropped", None), ("layered", "carotid artery=artery,jugular vein=vein")]
)
def test_segmentations_that_slicer_5_13_wrote(tmp_path, name, labels):
    (tmp_path / "masks").mkdir()
    shutil.copy(CASES / "slicer-written" / f"{name}.seg.nrrd", tmp_path / "masks" / "a.seg.nrrd")
    np.testing.assert_array_equal(labels_from(tmp_path, None, labels), KINDS)


def save_pages(path, pages):
    path.parent.mkdir(exist_ok=True)
    first, *others = map(PIL.Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others)
    return path


def test_every_page_of_a_stack_is_segmented(trocar, tmp_path):
    stack = CASES / "tiff-stack" / "stack.tif"
    assert inspect(stack)["frames"] == 5
    write_image(tmp_path / "scans" / "still.png", next(read_frames(stack)))
    shutil.copy(stack, tmp_path / "scans")
    vessels(trocar, tmp_path / "scans", tmp_path / "out")
    masks = sorted(mask.stem for mask in (tmp_path / "out").glob("*.png"))
    assert masks == [*(f"stack_{page:05}" for page in range(5)), "still"]


@pytest.mark.parametrize(
    ("name", "pages"),
    [("a.tif", NOISE), ("a.tif", NOISE[..., 0] * np.uint16(200)), ("a.png", NOISE)],
    ids=range(3),
)
def test_pages_come_in_order_and_a_cut_file_loses_none_silently(tmp_path, name, pages):
    path = save_pages(tmp_path / name, pages)
    np.testing.assert_array_equal(list(read_frames(path)), pages)
    with pytest.raises(InputError, match="several pages"):
        read_image(path)
    whole = path.read_bytes()
    for end in range(10, len(whole) - 50, 97):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="cut short"):
            list(read_frames(path))


def test_a_stack_and_its_masks_are_a_clip(tmp_path):
    save_pages(tmp_path / "images" / "a.tif", NOISE)
    masks = [np.roll(KINDS, page, axis=1) for page in range(5)]
    save_pages(tmp_path / "masks" / "a.tif", masks)
    (case,) = list_cases(tmp_path, "us")
    np.testing.assert_array_equal([still.labels for still in case.read()], masks)
    save_pages(tmp_path / "masks" / "a.tif", masks[:4])
    with pytest.raises(InputError, match="fewer pages"):
        list(case.read())


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv", "dropped.avi"])
def test_a_videos_frames_keep_their_stamps(name):
    source = open_source(CASES / "video-stamps" / name)
    assert source.streams[0].time_s == pytest.approx(np.array([0, 1, 2, 3, 13, 14, 16, 17, 18, 19]) / 25)
    assert not source.notes


def test_eyes_are_not_paired_across_a_dropped_frame_and_a_cut_video_is_noted(tmp_path):
    steady = tmp_path / "steady.avi"
    video = cv2.VideoWriter(str(steady), cv2.VideoWriter.fourcc(*"MJPG"), 25, (24, 20))
    for frame in [*NOISE] * 4:
        video.write(frame)
    video.release()
    with pytest.raises(InputError, match=r"frame 4 was taken at 0\.160 s .* 0\.520 s"):
        list(read_pairs(steady, CASES / "video-stamps" / "dropped.avi"))
    steady.write_bytes(steady.read_bytes()[:-5000])
    assert "cut short" in inspect(steady)["notes"][0]


@pytest.mark.parametrize(
    ("name", "duration_s", "note"),
    [("vector_zero", 0.2, False), ("vector_short", 0.24, False), ("display_rate", 5 / 12, True)],
)
def test_a_cines_times(name, duration_s, note):
    found = inspect(CASES / "dicom-cine-times" / f"{name}.dcm")
    assert found["duration_s"] == pytest.approx(duration_s)
    assert any("12 Hz" in text for text in found["notes"]) == note


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def test_the_pointer_chooses_and_an_enhanced_file_has_a_stamp_for_each_frame(tmp_path):
    def times(**tags):
        return open_source(write_dicom(tmp_path / "a.dcm", NOISE[:3, ..., 0], **tags)).streams[0].time_s

    both = {"FrameTime": 40, "FrameTimeVector": [0, 10, 30]}
    assert times(**both, FrameIncrementPointer=0x00181063) == pytest.approx([0, 0.04, 0.08])
    assert times(**both, FrameIncrementPointer=0x00181065) == pytest.approx([0, 0.01, 0.04])
    assert np.isnan(times(FrameTime=0, CineRate=0)).all()
    stamps = ("20240101235959.95", "20240102000000", "20240102000000.2")
    groups = [item(FrameContentSequence=[item(FrameAcquisitionDateTime=stamp)]) for stamp in stamps]
    assert times(PerFrameFunctionalGroupsSequence=groups) == pytest.approx([0, 0.05, 0.25])


@pytest.mark.parametrize(("name", "depths_mm"), [("stacked", [7.80, 7.79]), ("zoom", [23.40, 22.82])])
def test_depth_counts_from_the_probe_in_the_vessels_own_pane(trocar, tmp_path, name, depths_mm):
    rows = vessels(trocar, CASES / "dicom-depth-origin" / f"{name}.dcm", tmp_path)
    assert [float(row["depth_mm"]) for row in rows] == pytest.approx(depths_mm, abs=0.1)


def test_each_pane_has_its_own_scale_and_may_be_upside_down(trocar, tmp_path):
    dataset = pydicom.dcmread(CASES / "dicom-depth-origin" / "stacked.dcm")
    upper, lower = dataset.SequenceOfUltrasoundRegions
    upper.ReferencePixelY0, lower.PhysicalDeltaX, lower.PhysicalDeltaY = 160, 0.02, 0.02
    dataset.save_as(tmp_path / "a.dcm")
    rows = vessels(trocar, tmp_path / "a.dcm", tmp_path / "out")
    assert [float(row["depth_mm"]) for row in rows] == pytest.approx([15.6, 8.2], abs=0.1)


def test_sound_dicom_files_are_read_or_named(trocar):
    assert inspect(CASES / "dicom-unsupported" / "enhanced.dcm")["spacing_mm"] == (0.4, 0.4)
    error = trocar("inspect", CASES / "dicom-unsupported" / "mpeg2.dcm").err
    assert "MPEG2 Main Profile" in error and "damaged" not in error


def stereo(trocar, tmp_path, calibrations, *arguments):
    options = [part for file in calibrations for part in ("--calibration", file)]
    eyes = (
        [] if arguments and isinstance(arguments[0], Path) else [LAYOUTS / "left.png", LAYOUTS / "right.png"]
    )
    return trocar("stereo", *eyes, *arguments, *options, "-o", tmp_path / "out.ply", "--json")


def assert_is_the_plane(result):
    assert result.code == 0, result.err
    figures = json.loads(result.out)
    assert (figures["baseline_mm"], figures["depth_mm"][1]) == pytest.approx((4.5, 60), rel=0.01)


@pytest.mark.parametrize(
    "names",
    [
        "camchain.yaml",
        "endovis.txt",
        "scared_frame.json",
        "matlab_struct.json",
        "bouguet.mat",
        "echo_left.yaml echo_right.yaml",
    ],
)
def test_other_programs_calibrations(trocar, tmp_path, names):
    files = [LAYOUTS / name for name in names.split()]
    assert_is_the_plane(stereo(trocar, tmp_path, files))


@pytest.mark.parametrize("name", ["camchain.yaml", "endovis.txt", "ok.json"])
def test_a_calibration_can_be_inspected(trocar, name):
    assert json.loads(trocar("inspect", LAYOUTS / name, "--json").out)["baseline_mm"] == pytest.approx(4.5)


def test_eyes_on_alternate_rows(trocar, tmp_path):
    arguments = trocar, tmp_path, [LAYOUTS / "ok.json"], LAYOUTS / "interlaced.png"
    assert "alternate rows" in stereo(*arguments).err
    assert_is_the_plane(stereo(*arguments, "--layout", "left-on-even-rows"))


def test_the_remedy_for_matlabs_matrices_is_whole(trocar, tmp_path):
    exported = CASES / "stereo-matlab-rotation" / "as_exported.json"
    assert "transpose K1, K2 and R" in stereo(trocar, tmp_path, [exported]).err
    values = json.loads(exported.read_text())
    values |= {name: np.transpose(values[name]).tolist() for name in ("K1", "K2", "R")}
    (tmp_path / "turned.json").write_text(json.dumps(values))
    assert_is_the_plane(stereo(trocar, tmp_path, [tmp_path / "turned.json"]))


def test_ros_files_from_a_board_in_millimetres(trocar, tmp_path):
    files = [CASES / "stereo-ros-baseline" / f"{side}.yaml" for side in ("left", "right")]
    assert "--unit" in stereo(trocar, tmp_path, files).err
    assert "4.5 m is impossible" in stereo(trocar, tmp_path, files, "--unit", "m").err
    assert_is_the_plane(stereo(trocar, tmp_path, files, "--unit", "mm"))
    assert "ROS's calibration of one camera" in stereo(trocar, tmp_path, files[:1]).err


def matlab_struct():
    struct = {"RotationOfCamera2": CAMERAS["R"].T, "TranslationOfCamera2": CAMERAS["T"] / 10}
    for eye in "12":
        terms = np.r_[CAMERAS[f"D{eye}"], 0]
        struct[f"CameraParameters{eye}"] = {
            "IntrinsicMatrix": (CAMERAS[f"K{eye}"] + [[0, 0, 1], [0, 0, 1], [0, 0, 0]]).T,
            "RadialDistortion": terms[[0, 1, 4]],
            "TangentialDistortion": terms[2:4],
            "ImageSize": [240, 320],
            "WorldUnits": "centimeters",
        }
    return struct


def write_endovis(path):
    lines = ["Width: 320   // in pixels", "Height: 240"]
    named = {"Extrinsic-Omega": cv2.Rodrigues(CAMERAS["R"])[0].ravel(), "Extrinsic-T": CAMERAS["T"]}
    for number in (0, 1):
        matrix, terms = CAMERAS[f"K{number + 1}"], CAMERAS[f"D{number + 1}"]
        named |= {
            f"Camera-{number}-{key}": value
            for key, value in zip("FCK", (np.diag(matrix)[:2], matrix[:2, 2], terms), strict=True)
        }
    lines += [
        f"{name}: {' '.join(map(str, value))}\t// camera x,y: in pixels" for name, value in named.items()
    ]
    path.write_text("\n".join(lines), newline="\r\n")


def write_kalibr(path):
    chain = {
        f"cam{number}": {
            "intrinsics": CAMERAS[f"K{number + 1}"][[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "distortion_coeffs": CAMERAS[f"D{number + 1}"].tolist(),
            "resolution": [320, 240],
        }
        for number in (0, 1)
    }
    chain["cam1"]["T_cn_cnm1"] = [*np.column_stack([CAMERAS["R"], CAMERAS["T"] / 1e3]).tolist(), [0, 0, 0, 1]]
    path.write_text(yaml.safe_dump(chain))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.mat", lambda path: scipy.io.savemat(path, {"stereo": matlab_struct()})),
        ("a.txt", write_endovis),
        ("a.yaml", write_kalibr),
    ],
)
def test_each_layout_keeps_every_term_of_distorting_lenses(tmp_path, name, write):
    write(tmp_path / name)
    np.savez(tmp_path / "plain.npz", **CAMERAS)
    found, plain = (read_stereo_calibration(tmp_path / file) for file in (name, "plain.npz"))
    np.testing.assert_allclose(found.left_to_right, plain.left_to_right, atol=1e-9)
    picture = cv2.resize(NOISE[0], (320, 240))
    ours, theirs = (Rectifier(one, (320, 240)).rectify(picture, picture) for one in (found, plain))
    np.testing.assert_allclose(ours, theirs, atol=1)
    assert found.size == (320, 240) and found.inferred_unit is None
