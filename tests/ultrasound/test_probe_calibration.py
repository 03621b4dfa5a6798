import json
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sweeps import pose
from wire_phantoms import (
    FOUR,
    ONE,
    PHANTOM_TO_REFERENCE,
    SYMMETRIC,
    freehand,
    n_wire,
    write_phantom,
    write_sweep,
)

from trocar.core.errors import InputError
from trocar.formats.images import read_image
from trocar.formats.plus.config import PlusConfig, write_transform
from trocar.formats.plus.merging import merged
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.probe_calibration import calibrate_probe
from trocar.ultrasound.probe_fit import errors_mm, plus_mean_mm

CORNERS = np.array([[0, 0, 0, 1], [219, 0, 0, 1], [0, 199, 0, 1], [219, 199, 0, 1]])


def corner_error_mm(matrix, truth):
    return np.linalg.norm(CORNERS @ (matrix - truth).T, axis=1).max()


def only(*axes):
    return lambda time_s: freehand(time_s) * np.isin(np.arange(6), axes)


def glitches(_, probes):
    probes[::9, :3, 3] += 4
    probes[5::17] = np.nan


@pytest.fixture
def sweep(tmp_path):
    return tmp_path / "sweep.mha"


@pytest.fixture
def config(tmp_path):
    return partial(write_phantom, tmp_path / "plus.xml")


@pytest.mark.parametrize(
    ("wires", "settings"),
    [
        (ONE, {"lag_s": 0.07}),
        (SYMMETRIC, {"lag_s": -0.1, "is_reversed": True, "clutter": 25}),
        (SYMMETRIC[::-1], {"lag_s": 0.02, "spoil": glitches}),
        (SYMMETRIC, {"lag_s": 0.04, "motion": only(1)}),
        (FOUR, {"lag_s": 0.3, "orientation": "UN"}),
        (FOUR, {"lag_s": 0.05, "size": (220, 110)}),
    ],
    ids=["one N", "clutter", "glitches", "straight", "long lag", "partly in view"],
)
def test_finds_a_known_calibration_and_lag(sweep, config, wires, settings):
    truth = write_sweep(sweep, wires, **settings)
    found = calibrate_probe(sweep, config(wires))
    assert corner_error_mm(found.matrix, truth) < 0.5
    assert found.lag_s == pytest.approx(settings["lag_s"], abs=0.008)
    assert np.linalg.det(found.matrix) > 0


def test_frames_too_far_apart_to_interpolate_get_no_lag(sweep, config):
    truth = write_sweep(sweep, FOUR, frames=20, rate_hz=1.5)
    found = calibrate_probe(sweep, config(FOUR))
    assert (found.lag_s, corner_error_mm(found.matrix, truth) < 0.5) == (0, True)


def test_a_phantom_registered_askew_is_turned_back(sweep, config):
    truth, centre_mm = write_sweep(sweep, FOUR, lag_s=0.05), np.mean(FOUR, axis=(0, 1, 2))
    askew = PHANTOM_TO_REFERENCE @ pose(centre_mm, np.radians([0, 0, 3])) @ pose(-centre_mm)
    plain = calibrate_probe(sweep, config(FOUR, askew))
    refined = calibrate_probe(sweep, config(FOUR, askew), refine_phantom=True)
    assert refined.quality["phantom_turn_deg"] == pytest.approx(3, abs=0.4)
    assert corner_error_mm(refined.matrix, truth) < min(0.5, corner_error_mm(plain.matrix, truth) / 3)


def test_the_held_out_error_sees_a_marker_that_slipped(sweep, config):
    def slip(_, probes):
        probes[64:] = probes[64:] @ pose((1.5, 0, 0))

    write_sweep(sweep, FOUR, spoil=slip)
    errors = calibrate_probe(sweep, config(FOUR)).fitted.errors_mm
    assert np.nanmedian(errors[64:]) == pytest.approx(1.5, abs=0.15)


@pytest.mark.parametrize(
    ("seen", "stated", "settings", "cause"),
    [
        (FOUR, FOUR, {"frames": 6}, "only 6 frames"),
        (FOUR, FOUR, {"motion": only()}, "moves only"),
        (FOUR, FOUR, {"spoil": lambda pictures, _: pictures.fill(0)}, "found in no frame"),
        ([n_wire(500, 540, 505, 535, 0)], SYMMETRIC, {"clutter": 20}, "wires are found in"),
        (ONE, ONE, {"motion": only(1)}, "does not determine its tilt"),
        (SYMMETRIC, SYMMETRIC[::-1], {"motion": only(1)}, "symmetric"),
        (FOUR, SYMMETRIC, {}, "Check that the wires"),
        (FOUR, FOUR, {"lag_s": 0.55}, "--lag"),
        (FOUR, FOUR, {"frames": 30, "motion": lambda s: np.outer(s - 1.2, [1, 15, 1, 0, 0, 0])}, "one way"),
    ],
)
def test_refuses_a_sweep_that_does_not_determine_it(
    trocar, sweep, config, tmp_path, seen, stated, settings, cause
):
    write_sweep(sweep, seen, **settings)
    result = trocar("calibrate", "probe", sweep, "--config", config(stated), "-o", tmp_path / "out.json")
    assert (result.code, cause in result.err, sweep.name in result.err) == (2, True, True), result.err
    assert not (tmp_path / "out.json").exists()


def test_a_given_lag_may_be_long(sweep, config):
    truth = write_sweep(sweep, FOUR, lag_s=0.8)
    assert corner_error_mm(calibrate_probe(sweep, config(FOUR), lag_s=0.8).matrix, truth) < 0.5


def test_validation_refuses_a_marker_that_moved(sweep, config, tmp_path):
    write_sweep(sweep, SYMMETRIC)
    write_sweep(
        second := tmp_path / "second.mha", SYMMETRIC, spoil=lambda _, at: np.copyto(at, at @ pose((3, 0, 0)))
    )
    with pytest.raises(InputError, match=r"second\.mha: the calibration is 3\.\d mm out"):
        calibrate_probe(sweep, config(SYMMETRIC), validate=second)


@pytest.mark.parametrize(
    ("wires", "cause"),
    [
        ([], "no N-wires"),
        ([ONE[0][:2]], "2 wires"),
        ([n_wire(0, 40, 20, 20, 0)], "all its wires are parallel"),
        ([[*ONE[0][:2], n_wire(0, 40, 5, 35, 9)[2]]], "one plane"),
        (np.divide(ONE, 1000), "in mm"),
    ],
)
def test_wires_that_are_no_n_are_refused(config, wires, cause):
    with pytest.raises(InputError, match=cause):
        NWires.from_config(PlusConfig.load(config(wires)))


@given(st.integers(0, 10**6))
def test_an_n_gives_the_point_where_any_plane_cuts_its_diagonal(tmp_path_factory, seed):
    random = np.random.default_rng(seed)
    listed = [[wire[:: random.choice([1, -1])] for wire in random.permutation(each)] for each in FOUR]
    wires = NWires.from_config(
        PlusConfig.load(write_phantom(tmp_path_factory.getbasetemp() / "n.xml", listed))
    )
    plane = pose((0, 25, 0), random.uniform(-0.2, 0.2, 3))[:3, [0, 2, 3]] * [*random.uniform(0.05, 0.4, 2), 1]
    starts_mm, ends_mm = np.array(FOUR)[:, 1].swapaxes(0, 1)
    normal = np.cross(plane[:, 0], plane[:, 1])
    share = (plane[:, 2] - starts_mm) @ normal / ((ends_mm - starts_mm) @ normal)
    cut_mm = starts_mm + share[:, None] * (ends_mm - starts_mm)
    assert wires.diagonal_points_mm(wires.crossings_px(plane)) == pytest.approx(cut_mm, abs=1e-6)


def test_the_command_saves_a_calibration_a_report_and_overlays(trocar, sweep, config, tmp_path):
    truth = write_sweep(sweep, SYMMETRIC, lag_s=0.06)
    write_sweep(second := tmp_path / "second.mha", SYMMETRIC, lambda s: freehand(s + 20), 0.06, frames=30)
    outputs = "-o", tmp_path / "p.json", "--report", tmp_path / "p.html", "--overlays", tmp_path / "seen"
    result = trocar(
        "calibrate", "probe", sweep, "--config", config(SYMMETRIC), "--validate", second, "--json", *outputs
    )
    printed, saved = json.loads(result.out), json.loads((tmp_path / "p.json").read_text())
    assert printed["matrix"] == saved["parameters"]["matrix"]
    assert corner_error_mm(np.array(printed["matrix"]), truth) < 0.5
    assert printed["validation_mm"] < 0.3 < printed["validation_without_lag_mm"]
    assert (tmp_path / "p.html").read_text().count("<img") == 5
    overlay = read_image(next((tmp_path / "seen").glob("validation-*.png")))
    assert (overlay[..., 0] != overlay[..., 2]).any()


def test_xml_is_the_configuration_with_later_files_and_the_result_merged(trocar, sweep, config, tmp_path):
    truth, own, output = write_sweep(sweep, SYMMETRIC), config(SYMMETRIC, np.eye(4)), tmp_path / "out.xml"
    own.write_bytes(own.read_bytes().replace(b"\n", b"\r\n"))
    write_transform(registered := tmp_path / "phantom.xml", "PhantomToReference", PHANTOM_TO_REFERENCE, 0.2)
    command = partial(
        trocar, "calibrate", "probe", sweep, "--config", own, "--config", registered, "--lag", 0, "-o"
    )
    assert command(output).code == command(output).code == 0
    transforms = PlusConfig.load(output).transforms
    assert corner_error_mm(transforms["ImageToProbe"], truth) < 0.5
    assert transforms["PhantomToReference"] == pytest.approx(PHANTOM_TO_REFERENCE)
    before, after = (
        [row for row in file.read_bytes().split(b"\r\n") if b"<Transform" not in row]
        for file in (own, output)
    )
    assert before == after
    assert "overwrite an input" in command(own).err
    assert "would be lost" in command(write_phantom(tmp_path / "another.xml", ONE)).err


@pytest.mark.parametrize(
    "inside",
    [
        "",
        "<CoordinateDefinitions/>",
        '<CoordinateDefinitions><Transform To="Image" From="Probe" Date="a > b"></Transform>'
        "</CoordinateDefinitions>",
        '<CoordinateDefinitions><Transform From="Image" To="Probe"/></CoordinateDefinitions>',
    ],
)
def test_merging_leaves_one_transform_between_the_frames(inside):
    remark = '<!-- Müller: <Transform From="Image" To="Probe"/> -->'
    text = merged(f"<Plus>{remark}{inside}</Plus>".encode(), "ImageToProbe", np.eye(4), {})
    (transform,) = ElementTree.fromstring(text).iterfind("CoordinateDefinitions/Transform")
    assert (transform.get("From"), len(transform.get("Matrix").split())) == ("Image", 16)
    assert remark in text.decode()


def test_real_wires_and_score_agree_with_plus(data):
    folder = data / "recordings" / "plus_probe_calibration"
    found = calibrate_probe(
        folder / "fCal_Test_Calibration_3NWires_fCal2.0.igs.mha",
        folder / "PlusDeviceSet_fCal_Sim_SpatialCalibration_2.0.xml",
    )
    baseline = PlusConfig.load(folder / "FreehandCalibration3NWires_fCal2.0.results.xml")
    sweep, own_px, _ = found.fitted
    plus_px = np.full_like(own_px, np.nan)
    for frame in baseline.root.iterfind(".//CalibrationData/Frame[SegmentedPoints]"):
        points = [point.get("Position").split()[:2] for point in frame.find("SegmentedPoints")]
        plus_px[int(frame.get("Index"))] = np.array(points, float).reshape(3, 3, 2)
    assert np.isfinite(own_px).all()
    assert np.nanquantile(np.linalg.norm(own_px - plus_px, axis=-1), 0.99) < 3

    def score_mm(matrix, lag_s=0.0):
        return plus_mean_mm(errors_mm(found.wires, plus_px, sweep.poses(lag_s), matrix[:3, [0, 1, 3]]))

    assert score_mm(baseline.transforms["ImageToProbe"]) == pytest.approx(0.479116, abs=1e-4)
    assert score_mm(found.matrix) < 0.485
    assert score_mm(found.matrix, found.lag_s) < 0.45


def test_a_real_symmetric_phantom_is_read_the_right_way_up(data, tmp_path):
    folder = data / "recordings" / "plus_nwire_sweep"
    sweep, config = folder / "NwirePhantomFreehand.igs.mha", next(folder.glob("*.xml"))
    with pytest.raises(InputError, match="PhantomToReference"):  # This file has the identity for it.
        calibrate_probe(sweep, config)
    stated = PlusConfig.load(config)
    registration = np.array(stated.root.find(".//Registration").get("MatrixValue").split(), float)
    write_transform(tmp_path / "phantom.xml", "PhantomToReference", registration.reshape(4, 4), 0)
    found = calibrate_probe(sweep, [config, tmp_path / "phantom.xml"])
    middle = [*np.nanmean(found.fitted.echoes_px, axis=(0, 1, 2)), 0, 1]
    assert np.linalg.norm((found.matrix - stated.transforms["ImageToProbe"]) @ middle) < 1.5
    assert found.quality["held_out_mm"] < 0.45
