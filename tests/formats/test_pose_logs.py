"""One set of poses, written in many ways."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sweeps import pose

from trocar.formats.pose_logs import read_log

TIP_MM, CAMERA = [5.0, -3.0, 160.0], pose((30, -20, 80), (0.2, -0.1, 0.4))
PATTERN = pose((500, 40, -90), (3, 0, 0.2))
UNITS = {"mm": 1, "millimeters": 1, "cm": 10, "m": 1e3, "metres": 1e3, "um": 1e-3, "inch": 25.4}
POSITIONS = ["{}", "t{}", "p_{}", "pos_{}", "position.{}", "pose.position.{}", "transform.translation.{}"]
QUATERNIONS = ["q{}", "q_{}", "quat_{}", "orientation.{}", "pose.orientation.{}", "transform.rotation.{}"]


def swivel(time_s):
    turns = 0.4 * np.sin(np.outer(time_s, [1.1, 1.7, 0.7]) + np.arange(3)) + [0.3, -0.5, 1.0]
    return np.array([pose((120, -40, 450), turn) @ pose(-np.array(TIP_MM)) for turn in turns])


def views_of(hands):
    return np.linalg.inv(hands @ CAMERA) @ PATTERN


POSES = swivel(np.arange(24) / 2)
TURNS = Rotation.from_matrix(POSES[:, :3, :3])


def write(path, names, cells, separator=","):
    np.savetxt(path, cells, "%.15g", separator, header=separator.join(names), comments="")
    return path


def write_log(path, time_s, poses):
    cells = np.c_[time_s, poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()]
    return write(path, ["time_s", *"xyz", "qx", "qy", "qz", "qw"], cells)


def write_at_random(path, poses, random):
    def one_of(choices):
        return list(choices)[random.integers(len(choices))]

    unit, marked = one_of(UNITS), one_of(["{}_{}", "{} ({})", "{} [{}]"])
    place, shift = one_of(POSITIONS), poses[:, :3, 3] / UNITS[unit]
    columns = {
        marked.format(place.format(axis), unit): part for axis, part in zip("xyz", shift.T, strict=True)
    }
    turns, form = Rotation.from_matrix(poses[:, :3, :3]), random.integers(7)
    if form < 3:
        spelt = one_of(QUATERNIONS)
        names = [spelt.format(axis) for axis in "wxyz"]
        names = one_of([names, names, ["q0", "qx", "qy", "qz"], ["q0", "q1", "q2", "q3"]])
        cells = turns.as_quat(scalar_first=True) * random.choice([-1, 1], (len(poses), 1))
    elif form == 3:
        spelt, first = one_of(["r{}{}", "R_{}_{}", "rot{}{}"]), random.integers(2)
        names = [spelt.format(row + first, column + first) for row in range(3) for column in range(3)]
        cells = turns.as_matrix().reshape(-1, 9)
    elif form == 4:
        angle = one_of(["deg", "degrees", "rad"])
        names = [marked.format(name, angle) for name in ("roll", "pitch", "yaw")]
        cells = turns.as_euler("xyz", degrees=angle != "rad")
    elif form == 5:
        names, cells = [f"rvec_{axis}" for axis in "xyz"], turns.as_rotvec()
    else:
        matrices, is_transposed, columns = poses.copy(), random.integers(2), {}
        matrices[:, :3, 3] = shift
        lengths = (12, 13, 14) if is_transposed else (3, 7, 11)
        names = [marked.format(f"T{n}", unit) if n in lengths else f"T{n}" for n in range(16)]
        cells = (matrices.mT if is_transposed else matrices).reshape(-1, 16)
    columns |= dict(zip(names, cells.T, strict=True))
    extras = {"frame": np.arange(len(poses)), "time_s": np.arange(len(poses)) / 2, "error": poses[:, 0, 0]}
    columns |= {name: part for name, part in extras.items() if random.integers(2)}
    names = random.permutation(list(columns))
    cased = map(one_of([str, str.capitalize]), names)
    return write(path, cased, np.column_stack([columns[name] for name in names]), one_of(",;\t"))


@pytest.fixture
def calibrate(trocar):
    def run(*words):
        result = trocar("calibrate", *words, "--json")
        return json.loads(result.out) if result.code == 0 else result.err

    return run


@pytest.mark.parametrize("seed", range(40))
def test_any_order_unit_and_spelling_gives_the_same_calibrations(tmp_path, calibrate, seed):
    random = np.random.default_rng(seed)
    hand = write_at_random(tmp_path / "hand.csv", POSES, random)
    pattern = write_at_random(tmp_path / "pattern.csv", views_of(POSES), random)
    for words, truth in ((("pivot", hand), pose(TIP_MM)), (("hand-eye", hand, pattern), CAMERA)):
        found = calibrate(*words)
        assert isinstance(found, dict), (found, [path.read_text()[:200] for path in words[1:]])
        np.testing.assert_allclose(found["matrix"], truth, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "turns", "meant"),
    [
        ("x y z rx ry rz", TURNS.as_rotvec(), "vector"),
        ("x y z Rz Ry Rx", TURNS.as_euler("ZYX", degrees=True), "ZYX"),
        ("x y z rot_x_rad rot_y_rad rot_z_rad", TURNS.as_euler("XYZ"), "XYZ"),
        ("X Y Z A B C", TURNS.as_euler("ZYX", degrees=True), "ZYX"),
        ("x y z q1 q2 q3 q4", TURNS.as_quat(scalar_first=True), "wxyz"),
        ("", TURNS.as_quat(), "xyzw"),
        ("", TURNS.as_rotvec(), "vector"),
        ("", TURNS.as_matrix().mT.reshape(-1, 9), "columns"),
    ],
)
def test_a_rotation_that_may_be_meant_in_several_ways_is_never_guessed(
    tmp_path, calibrate, names, turns, meant
):
    path = write(tmp_path / "a.csv", names.split(), np.c_[POSES[:, :3, 3], turns])
    assert "Give --rotation" in calibrate("pivot", path)
    assert calibrate("pivot", path, "--rotation", meant)["translation_mm"] == pytest.approx(TIP_MM)


@pytest.mark.parametrize(
    "cells",
    [
        POSES[:, :3].reshape(-1, 4),
        POSES.mT.reshape(-1, 4),
        np.c_[np.repeat(np.arange(24), 4), POSES.reshape(-1, 4)],
        np.c_[np.arange(24), np.arange(24) / 7, POSES[:, :3].reshape(-1, 12), np.full(24, 0.1)],
    ],
)
def test_matrices_under_no_header(tmp_path, calibrate, cells):
    found = calibrate("pivot", write(tmp_path / "a.txt", [], cells, " "))
    assert (found["translation_mm"], found["samples"]) == (pytest.approx(TIP_MM), 24)


@pytest.mark.parametrize("title", ["Pose {n}:", "{n}.5", "# t = {n}.5", ""])
def test_matrices_among_titles_stamps_and_brackets(tmp_path, calibrate, title):
    blocks = [f"{title.format(n=n * 2)}\n{matrix}\n" for n, matrix in enumerate(POSES)]
    (tmp_path / "a.txt").write_text("".join(blocks))
    assert calibrate("pivot", tmp_path / "a.txt")["translation_mm"] == pytest.approx(TIP_MM, abs=1e-3)
    assert (read_log(tmp_path / "a.txt").time_s[3] == 6.5) == (".5" in title)


@pytest.mark.parametrize(
    ("names", "turns"),
    [
        ("x y z w x y z", TURNS.as_quat(scalar_first=True)),
        ("x y z x y z w", TURNS.as_quat()),
        ("PosX PosY PosZ RotX RotY RotZ RotW", TURNS.as_quat()),
        ("t1 t2 t3 r11 r12 r13 r21 r22 r23 r31 r32 r33", TURNS.as_matrix().reshape(-1, 9)),
        ("x y z Rxx Rxy Rxz Ryx Ryy Ryz Rzx Rzy Rzz", TURNS.as_matrix().reshape(-1, 9)),
    ],
)
def test_other_names(tmp_path, calibrate, names, turns):
    path = write(tmp_path / "a.csv", names.split(), np.c_[POSES[:, :3, 3], turns])
    assert calibrate("pivot", path)["translation_mm"] == pytest.approx(TIP_MM)


def test_a_vicon_object_turns_by_its_rotation_vector(tmp_path, calibrate):
    head = "Objects\n100\n,,Global Angle Wand:Wand,,,,,\n"
    head += "Frame,Sub Frame,RX,RY,RZ,TX,TY,TZ\n,,rad,rad,rad,mm,mm,mm"
    cells = np.c_[np.arange(24), np.zeros(24), TURNS.as_rotvec(), POSES[:, :3, 3]]
    assert calibrate("pivot", write(tmp_path / "a.csv", [head], cells))["translation_mm"] == pytest.approx(
        TIP_MM
    )


def test_each_tool_gets_its_own_rotation(tmp_path, calibrate):
    other = POSES @ pose((0, 0, 60), (0, 0, np.pi))
    names = [f"{tool}_{axis}" for tool in ("probe", "wand") for axis in "xyz"]
    names += [f"{tool}_q{axis}" for tool in ("wand", "probe") for axis in "xyzw"]
    turns = Rotation.from_matrix(other[:, :3, :3]).as_quat()
    path = write(tmp_path / "a.csv", names, np.c_[other[:, :3, 3], POSES[:, :3, 3], TURNS.as_quat(), turns])
    assert "Name one of probe, wand" in calibrate("pivot", path)
    assert calibrate("pivot", f"{path}:wand")["translation_mm"] == pytest.approx(TIP_MM)
    assert calibrate("pivot", path, "--transform", "probe")["translation_mm"] == pytest.approx([-5, 3, 100])


def test_a_sensor_at_the_tip_is_not_taken_for_metres(tmp_path, calibrate):
    path = write_log(tmp_path / "a.csv", np.arange(24), POSES @ pose((5, -3, 159.5)))
    assert calibrate("pivot", path)["translation_mm"] == pytest.approx([0, 0, 0.5], abs=1e-6)


@pytest.mark.parametrize(
    ("hand_s", "pattern_s", "used"),
    [
        (np.arange(200) / 50, np.arange(200) / 50 + 0.107, 194),
        (np.arange(200)[::-1] / 50, np.arange(30) / 7, 28),
        (np.arange(12) / 3, np.arange(200) / 50, 12),
    ],
)
def test_logs_are_paired_by_their_stamps(tmp_path, calibrate, hand_s, pattern_s, used):
    hand = write_log(tmp_path / "hand.csv", 1.7e9 + hand_s, swivel(hand_s))
    pattern = write_log(tmp_path / "pattern.csv", 1.7e9 + pattern_s, views_of(swivel(pattern_s)))
    found = calibrate("hand-eye", hand, pattern)
    np.testing.assert_allclose(found["matrix"], CAMERA, atol=0.1)
    assert found["samples_used"] == used
    assert ("had no partner" in found["notes"][0]) == (used < found["samples"])


def test_a_robot_that_stops_for_each_picture_and_clocks_that_never_meet(tmp_path, calibrate):
    time_s = 5.0 * np.arange(24)
    hand = write_log(tmp_path / "hand.csv", time_s[:-1], POSES[:-1])
    later = write_log(tmp_path / "later.csv", time_s[1:] + 0.7, views_of(POSES[1:]))
    apart = write_log(tmp_path / "apart.csv", time_s[:-1] + 1.7e9, views_of(POSES[:-1]))
    assert "--by-row" in calibrate("hand-eye", hand, apart)
    for words in ([later], [apart, "--by-row"]):
        np.testing.assert_allclose(calibrate("hand-eye", hand, *words)["matrix"], CAMERA, atol=1e-6)


@pytest.mark.parametrize(
    ("scale", "noise_mm", "cause"),
    [(1e-3, 0.3, "scale by 1000, the hand's"), (0.1, 0.3, "scale by 10,"), (1, 15, "the limit is 10")],
)
def test_views_that_disagree_are_refused(tmp_path, calibrate, scale, noise_mm, cause):
    random, hands = np.random.default_rng(0), POSES.copy()
    hands[:, :3, 3] += random.normal(0, 60, (24, 3))
    views = views_of(hands)
    views[:, :3, 3] = random.normal(views[:, :3, 3], noise_mm) * scale
    logs = (
        write_log(tmp_path / name, np.arange(24), log) for name, log in (("a.csv", hands), ("b.csv", views))
    )
    assert cause in calibrate("hand-eye", *logs)


def test_landmarks_in_metres_or_far_apart_are_refused(tmp_path, calibrate):
    random = np.random.default_rng(0)
    points = random.normal(0, 150, (8, 3))
    metres = write(tmp_path / "m.csv", "xyz", points / 1e3)
    assert "--unit m" in calibrate("landmarks", metres, metres)
    exact = write(tmp_path / "a.csv", "xyz", points + np.array([1, 2, 3]))
    assert calibrate("landmarks", metres, exact, "--unit", "m,")["translation_mm"] == pytest.approx([1, 2, 3])
    assert "limit is 10" in calibrate(
        "landmarks", exact, write(tmp_path / "b.csv", "xyz", random.normal(points, 12))
    )


def test_landmarks_are_paired_by_label_and_a_missing_one_is_counted(tmp_path, calibrate):
    (tmp_path / "a.csv").write_text(
        "label,r,a,s\nnose,0,0,0\nleft,50,0,0\nright,0,60,0\ntop,0,0,70\nchin,9,9,9\n"
    )
    (tmp_path / "b.csv").write_text(
        "name,z,y,x\ntop,71,0,0\nright,1,-60,0\nleft,1,0,-50\nchin,,,\nnose,1,0,0\n"
    )
    found = calibrate("landmarks", tmp_path / "a.csv", tmp_path / "b.csv")
    np.testing.assert_allclose(found["matrix"], pose((0, 0, 1)), atol=1e-9)
    assert "1 of 5 points as missing or invalid (line 5)" in found["notes"][0]
