import json
import math

import cv2
import numpy as np
import polars as pl
import pydicom
import pytest
from liver_scene import LiverScene
from scipy import fft, ndimage
from sweeps import pose, write_config, write_mha

from trocar.core.errors import InputError
from trocar.formats.images import write_image
from trocar.ultrasound.following import OUT_OF_PICTURE, OUT_OF_PLANE, SHADOWED, Follower

AT = np.array([40.3, 50.0])
MOVES = np.array([[0, 0], [1.25, -0.5], [3.5, 2.75], [2.1, 6.4]])


def tissue(shape=(96, 112), grain=2.0):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), grain, mode="wrap")
    return 128 + 25 * field / field.std()


def shifted(picture, by):
    return fft.ifft2(ndimage.fourier_shift(fft.fft2(picture), by[::-1])).real


def clip():
    return np.array([shifted(tissue(), by) for by in MOVES]).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("shape", "within_px"), [((96, 112), 0.02), ((401, 503), 0.06)])
def test_known_shifts_are_found_to_a_small_part_of_a_pixel(shape, within_px):
    still, at = tissue(shape, shape[0] / 60), np.array(shape[::-1]) / 2 + 0.3
    follower = Follower(still, at)
    for by in np.random.default_rng(1).uniform(-9, 9, (8, 2)):
        assert math.dist(follower.step(shifted(still, by)).value, at + by) < within_px


def test_depth_colour_gain_and_a_missing_pixel_change_nothing():
    first, *_, last = clip()
    expected = Follower(first, AT).step(last).value
    holed = last / 1e4
    holed[0, 0] = np.nan
    for one, other in [
        (first * np.uint16(200), last * np.uint16(150)),
        (np.dstack([first] * 3), np.dstack([last] * 3)),
        (first / 1e4, holed),
    ]:
        assert Follower(one, AT).step(other).value == pytest.approx(expected, abs=0.01)


def test_it_does_not_drift_and_its_radius_holds():
    scene = LiverScene(200)
    follower, errors, radii = Follower(*scene.view(0)), [], []
    for time_s in np.arange(1, 360) / 2:
        picture, truth = scene.view(time_s)
        estimate = follower.step(picture)
        errors.append(estimate.value - truth)
        radii.append(estimate.radius95)
    assert math.dist(np.mean(errors[:100], axis=0), np.mean(errors[-100:], axis=0)) < 0.1
    assert np.mean(np.linalg.norm(errors, axis=1) < radii) > 0.9
    assert np.median(radii) < 1


@pytest.mark.parametrize(
    ("hiding", "reason"), [({"rib_mm": 0}, SHADOWED), ({"off_plane_mm": 12}, OUT_OF_PLANE)]
)
def test_a_hidden_target_is_withheld_and_found_again_elsewhere(hiding, reason):
    scene = LiverScene(201)
    follower = Follower(*scene.view(0))
    for time_s in np.arange(1, 6) / 10:
        follower.step(scene.view(time_s)[0])
    for time_s in np.arange(6, 12) / 10:
        estimate = follower.step(scene.view(time_s, **hiding)[0])
        assert (estimate.value, estimate.reason) == (None, reason)
    picture, truth = scene.view(1.7)
    assert math.dist(follower.step(picture).value, truth) < 1


def test_the_edge_of_a_shadow_does_not_hold_it_back():
    scene = LiverScene(3)
    follower, errors = Follower(*scene.view(0, rib_mm=16)), []
    for time_s in np.arange(1, 40) / 8:
        picture, truth = scene.view(time_s, rib_mm=16)
        if (estimate := follower.step(picture)).value is not None:
            errors.append(math.dist(estimate.value, truth))
    assert len(errors) > 10
    assert max(errors) < 1.5


def test_a_twin_is_not_taken_for_a_hidden_target():
    both = tissue((128, 128))
    both[40:88, 72:120] = both[40:88, 8:56]
    follower = Follower(both, (32, 64))
    assert follower.step(both).value == pytest.approx([32, 64], abs=0.05)
    hidden = both.copy()
    hidden[:, :60] = 0
    assert follower.step(hidden).value is None
    assert follower.step(both).value == pytest.approx([32, 64], abs=0.05)


def test_it_leaves_the_picture_and_comes_back_and_a_black_frame_is_withheld():
    wide = tissue((96, 200))
    follower = Follower(wide[:, :112], (30, 50))
    estimates = [follower.step(wide[:, left : left + 112]) for left in (*range(4, 60, 4), 10)]
    assert estimates[-2].reason == OUT_OF_PICTURE
    assert estimates[-1].value == pytest.approx([20, 50], abs=0.3)
    assert follower.step(np.zeros((96, 112))).reason == SHADOWED


def test_a_blank_start_and_a_change_of_size_are_refused():
    with pytest.raises(InputError, match="blank"):
        Follower(np.full((64, 64), 7), (30, 30))
    with pytest.raises(InputError, match="50 x 96, and the first was 112 x 96"):
        Follower(tissue(), AT).step(tissue()[:, :50])


def test_the_real_liver_follows_the_breath_and_not_the_pulse(data):
    files = sorted((data / "breathing" / "mri-liver-ovgu" / "JY02").glob("*.jpg"))[5:125]
    first, *rest = (cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files)
    plain, moved, rows = Follower(first, (73, 66)), Follower(first, (73, 66)), []
    for frame, by in zip(rest, np.random.default_rng(2).uniform(-2, 2, (len(rest), 2)), strict=True):
        place = plain.step(frame).value
        assert 1.818 * math.dist(moved.step(shifted(frame, by)).value, place + by) < 0.1
        rows.append(place[1])
    edge = ndimage.gaussian_filter1d(np.array(rest)[:, 20:52, 68:79].mean(axis=2), 1.5, order=1).clip(0) ** 4
    diaphragm = edge @ np.arange(32) / edge.sum(axis=1)
    assert np.corrcoef(rows, diaphragm)[0, 1] > 0.98


@pytest.fixture
def folder(tmp_path):
    for number, frame in enumerate(clip()):
        write_image(tmp_path / "frames" / f"{number + 8}.png", frame)
    return tmp_path / "frames"


def test_a_folder_gives_a_row_for_each_frame(trocar, folder, tmp_path):
    write_image(folder / "12.png", np.zeros((96, 112), np.uint8))
    words = ["--at", "40.3,50", "--spacing", 2, "-o", tmp_path / "out.csv", "--json"]
    result = json.loads(trocar("breathing", "follow", f"{folder}@4Hz", *words).out)
    assert (result["frames"], result["followed"]) == (5, 4)
    table = pl.read_csv(tmp_path / "out.csv")
    assert table["time_s"].to_list() == [0, 0.25, 0.5, 0.75, 1]
    assert table[:4, ["column_px", "row_px"]].to_numpy() == pytest.approx(AT + MOVES, abs=0.03)
    assert table[:4, ["column_mm", "row_mm"]].to_numpy() == pytest.approx(2 * (AT + MOVES), abs=0.06)
    assert table.row(4) == (1, *[None] * 6, SHADOWED)


def test_a_video_and_a_cine_bring_their_times(trocar, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (112, 96))
    for frame in clip():
        video.write(np.dstack([frame] * 3))
    video.release()
    cine = pydicom.Dataset()
    cine.SOPClassUID, cine.SOPInstanceUID = pydicom.uid.UltrasoundMultiFrameImageStorage, "1.2.3"
    cine.FrameTime = 40
    cine.set_pixel_data(clip(), "MONOCHROME2", 8)
    cine.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    for name in ("a.avi", "a.dcm"):
        assert (
            trocar("breathing", "follow", tmp_path / name, "--at", "40.3,50", "-o", tmp_path / "o.csv").code
            == 0
        )
        found = pl.read_csv(tmp_path / "o.csv").to_numpy()[:, :3].astype(float)
        assert found[:, 0] == pytest.approx([0, 0.04, 0.08, 0.12])
        assert found[:, 1:] == pytest.approx(AT + MOVES, abs=0.1)


def test_a_still_target_under_a_moving_probe_is_still_in_the_tracker_frame(trocar, tmp_path):
    turned = pose((10, 20, 30), (0, 0, np.pi / 2))
    poses = np.array([turned @ pose((*(-0.5 * by), 0)) for by in MOVES])
    poses[2] = np.nan
    sweep = write_mha(tmp_path / "a.igs.mha", clip(), ProbeToTracker=poses)
    words = ["--at", "40.3,50", "--config", write_config(tmp_path / "plus.xml"), "-o", tmp_path / "o.csv"]
    assert trocar("breathing", "follow", sweep, *words).code == 0
    table = pl.read_csv(tmp_path / "o.csv")
    placed = table[[0, 1, 3], ["x_mm", "y_mm", "z_mm"]].to_numpy()
    assert placed == pytest.approx(np.array([[10 - 25, 20 + 20.15, 30]] * 3), abs=0.02)
    assert (table[2, "x_mm"], table[2, "reason"]) == (None, "no pose")
    assert table[2, "row_mm"] == pytest.approx(26.375, abs=0.02)
    assert "not 0.2" in trocar("breathing", "follow", sweep, *words, "--spacing", 0.2).err


@pytest.mark.parametrize(
    ("rate", "words", "message"),
    [
        ("", ["--at", "40,50"], "@25Hz"),
        ("@6Hz", ["--at", "40"], "not 2 numbers"),
        ("@6Hz", ["--at", "40,100"], "outside the 112 x 96 picture"),
        ("@6Hz", ["--at", "40,50", "--spacing", "0"], "--spacing"),
        ("@6Hz", ["--at", "40,50", "--window", "500"], "16 to 96"),
        ("@6Hz", ["--at", "40,50", "--lag", "0.1"], "--config"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(trocar, folder, tmp_path, rate, words, message):
    result = trocar("breathing", "follow", f"{folder}{rate}", *words, "-o", tmp_path / "out.csv")
    assert (result.code, (tmp_path / "out.csv").exists()) == (2, False)
    assert message in result.err
