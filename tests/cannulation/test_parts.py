"""Registration, forecasting, the choice of site and target, and the phantom's line, against known answers."""

import math

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.core import frames
from trocar.core.errors import InputError
from trocar.core.samples import Sample
from trocar.core.validation import validated
from trocar.phantoms.rendering.forearm import Forearm, Vein
from trocar.phantoms.rendering.infrared import Sensor, render_infrared
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.flesh import Tip
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures.vein import alarms, fit_head
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.puncture import Puncture
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.target import Target
from trocar.ultrasound.vascular import Head, Lumen
from trocar.vision.forearm import SIDE, Cameras, Registration, map_veins, skin_depth, skin_planes
from trocar.vision.forearm.mapping import DIRECTION, PLACE, SUITABILITY
from trocar.vision.forearm.tracking import MotionFilter
from trocar.vision.vessels.labels import Label

LENS = {"shape": (256, 256), "focal_px": 360, "baseline_mm": 24, "far_mm": 200}
ALONG_MM = np.arange(-100.0, 101, 2)


def pose(shift_mm, turn_deg=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3] = np.c_[Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix(), shift_mm]
    return matrix


CAMERAS = Cameras(**LENS, to_probe=pose((0, 0, -140)).tolist())
ARM_TO_CAMERA = pose((0, 0, 180))
TRUNK = Vein(np.c_[ALONG_MM, 0 * ALONG_MM - 6], 3.5, 1.5)
BRANCH = Vein(np.array([[-20.0, -6], [-40, -26]]), 3.0, 1.5)
THIN = Vein(np.c_[ALONG_MM, 12 + 2 * np.sin(ALONG_MM / 5)], 1.5, 1.5)
ARM = Forearm([TRUNK, BRANCH, THIN])


def view(arm_to_camera):
    """The picture, with the true labels and depth in place of the network's."""
    frame = render_infrared(ARM, arm_to_camera, CAMERAS.rig, Sensor(gloss=0), np.random.default_rng(0))
    return frame, skin_depth(frame.left, np.nan_to_num(frame.disparity_px), CAMERAS, SIDE)


def registration_at(frame, depth_mm, skin_texture=True):
    registration = Registration(CAMERAS, skin_texture)
    assert registration.start(skin_planes(frame.left, np.float32(frame.labels)), depth_mm, ARM_TO_CAMERA)
    return registration


@pytest.mark.parametrize("skin_texture", [True, False])
def test_registration_recovers_a_rigid_motion(skin_texture):
    registration, moved = (
        registration_at(*view(ARM_TO_CAMERA), skin_texture),
        pose((0.7, -0.5, 180.4), (0, 0, 0.6)),
    )
    frame, place_mm = view(moved)[0], ARM.point_mm(np.array([10.0, -6]))
    assert registration.follow(skin_planes(frame.left, np.float32(frame.labels)), ARM_TO_CAMERA, place_mm)
    error = np.linalg.inv(moved) @ registration.arm_to_camera
    assert np.abs(frames.apply(error, place_mm) - place_mm)[:2].max() < 0.1
    assert math.degrees(Rotation.from_matrix(error[:3, :3]).as_rotvec()[2]) == pytest.approx(0, abs=0.1)


def test_registration_follows_skin_that_stretches_in_one_place():
    frame, depth_mm = view(ARM_TO_CAMERA)
    rows, columns = np.mgrid[:256, :256].astype(np.float32)
    pulled = rows - 2 * np.exp(-((columns - 127.5) ** 2) / (2 * 45**2))
    planes = skin_planes(
        *(cv2.remap(each, columns, pulled, 1) for each in (frame.left, np.float32(frame.labels)))
    )
    shifts_px = []
    for along_mm in (0.0, 42.0):
        registration, place_mm = registration_at(frame, depth_mm), ARM.point_mm(np.array([along_mm, 0]))
        registration.follow(planes, ARM_TO_CAMERA, place_mm)
        after, before = (frames.apply(each, place_mm) for each in (registration.arm_to_camera, ARM_TO_CAMERA))
        shifts_px.append(360 * (after[1] / after[2] - before[1] / before[2]))
    assert shifts_px == pytest.approx([2, 0.15], abs=0.55)


def test_sheen_glints_and_a_shadow_that_stay_put_do_not_hold_the_registration_back():
    sensor, moved = Sensor(gloss=0.2, gel=1.0, shadow=0.35), pose((1.5, 0, 180))
    first, second = (
        render_infrared(ARM, each, CAMERAS.rig, sensor, np.random.default_rng(0))
        for each in (ARM_TO_CAMERA, moved)
    )
    assert first.left.max() == 255 > CAMERAS.bare_skin(first.left).max() + 5
    first, second = (each._replace(left=CAMERAS.bare_skin(each.left)) for each in (first, second))
    pit_px = 2 * (np.hypot(*np.mgrid[-128:128, -128:128]) < 12)  # As a sheen gives stereo: 8 mm deep.
    depth_mm = skin_depth(first.left, np.float32(np.nan_to_num(first.disparity_px) - pit_px), CAMERAS, SIDE)
    place_mm = ARM.point_mm(np.zeros(2))
    assert depth_mm[64, 64] == pytest.approx(180 + place_mm[2], abs=0.5)
    registration = registration_at(first, depth_mm)
    assert registration.follow(skin_planes(second.left, np.float32(second.labels)), ARM_TO_CAMERA, place_mm)
    assert frames.apply(registration.arm_to_camera, place_mm)[:2] == pytest.approx([1.5, 0], abs=0.25)


def test_the_best_site_is_on_the_wide_straight_vein_and_clear_of_its_fork():
    frame, depth_mm = view(ARM_TO_CAMERA)
    veins = map_veins(frame.left, frame.labels, depth_mm, CAMERAS)
    veins = veins[np.abs(veins[:, DIRECTION][:, 0]) > 0.8]  # The branch runs too far across for the needle.
    places_mm = frames.apply(np.linalg.inv(ARM_TO_CAMERA), veins[:, PLACE])
    best_mm = places_mm[veins[:, SUITABILITY].argmax()]
    assert np.linalg.norm(best_mm - ARM.point_mm(np.array([best_mm[0], -6]))) < 0.5
    at_fork = np.linalg.norm(places_mm - ARM.point_mm(BRANCH.path_mm[0]), axis=1) < 5
    assert veins[at_fork | (places_mm[:, 1] > 5), SUITABILITY].max() < 0.4 * veins[:, SUITABILITY].max()


def test_the_forecast_of_a_steady_acceleration_is_exact():
    motion = MotionFilter(np.zeros(6), 0.0, 1.0)
    for time_s in np.arange(1, 200) * 0.06:
        motion.update(np.full(6, 0.01 * time_s**2), time_s)
    assert motion.at(time_s + 0.1) == pytest.approx(np.full(6, 0.01 * (time_s + 0.1) ** 2), abs=1e-5)


def test_a_picture_is_placed_by_time_and_never_across_a_gap_in_the_poses():
    drives = Drives(Settings(), 1.0, 0.02)
    drives.read([Sample("pose", time_s, pose((10 * time_s, 0, 0))) for time_s in (1.0, 1.02, 2.0)], None)
    assert drives.probe_to_home(1.005)[0, 3] == pytest.approx(0.05)
    assert [drives.probe_to_home(time_s) for time_s in (0.9, 1.5, 2.2)] == [None] * 3


def test_cameras_in_metres_or_mirrored_are_refused():
    for to_probe in (pose((0, 0, -0.14)), pose((0, 0, -140)) * (-1, 1, 1, 1)):
        with pytest.raises(InputError, match="to_probe"):
            validated(Cameras, LENS | {"to_probe": to_probe.tolist()})


def lumen(kind, across_mm=0.0, down_mm=5.0, track=1, jumped=False):
    return Lumen(track, kind, "", across_mm, down_mm, 2.0, 2.0, (1.8, 2.2, 0.6), jumped)


def watched(*frames_of_lumens):
    target = Target(fit_head((160, 160), spacing_mm=(0.1, 0.1)).parameters_as(Head), Settings())
    for index, lumens in enumerate(frames_of_lumens):
        target.see(lumens, 0.06 * index)
    return target, target.doubt(0.06 * index)


def test_only_a_vein_whose_name_persists_may_be_entered():
    vein, unknown, artery = ([lumen(kind)] for kind in (Label.VEIN, Label.UNKNOWN, Label.ARTERY))
    assert watched(*[vein] * 5, unknown)[1] == ""
    assert watched(*[unknown] * 9, vein, vein)[1]
    assert watched(*[vein] * 5, *[unknown] * 20)[1]
    assert watched(*[vein] * 5, *[[]] * 8)[1]
    assert watched(*[vein] * 5, [lumen(Label.VEIN, jumped=True)])[1]
    assert watched(artery, *[vein] * 9)[1]


@pytest.mark.parametrize("kind", [Label.ARTERY, Label.UNKNOWN])
def test_a_vessel_in_the_way_bars_it_even_when_no_longer_seen(kind):
    vein = lumen(Label.VEIN)
    assert "in the way" in watched(*[[vein, lumen(kind, 1.2, 2.5, 2)]] * 5, *[[vein]] * 20)[1]
    assert "in the way" in watched(*[[vein, lumen(kind, 1.9, 5.0, 2)]] * 5)[1]  # By its bound alone.
    assert watched(*[[vein, lumen(kind, 2.5, 5.0, 2)]] * 5)[1] == ""
    target, doubt = watched(*[[vein, lumen(kind, 0.0, 7.8, 2)]] * 5)
    assert (doubt, target.path(target.vessel).deepest_mm) == ("", pytest.approx(6.8 - 0.3 - 0.5 - 0.51 / 2))


def test_a_dented_veins_track_is_not_followed_onto_an_artery():
    target, _ = watched(*[[lumen(Label.VEIN)]] * 5)
    target.is_locked = target.is_dented = True
    target.see([lumen(Label.ARTERY, across_mm=1.5)], 0.3)
    assert target.vessel.across_mm == 0


def test_the_phantom_counts_an_artery_that_is_entered_from_the_side():
    phantom = set_up(Setup(MODELS[0], artery=True), 0).phantom
    flesh, arm_to_probe = (
        phantom.flesh,
        pose((0, 0, -phantom.flesh.anatomy.height_mm(phantom.probe_to_arm[:3, 3]))),
    )
    arm_to_probe = arm_to_probe @ np.linalg.inv(phantom.probe_to_arm)
    flesh.press(arm_to_probe, np.linalg.inv(arm_to_probe)[:3, 3], 0.02)
    artery = min(
        (each for each in flesh.sections(20) if each.kind == Label.ARTERY), key=lambda each: each.down_mm
    )
    for out_mm in np.linspace(artery.width_mm + 1, -1, 30):
        flesh.pierce(Tip(np.array([artery.across_mm + out_mm, 0, artery.down_mm]), 0.5, 0.0), 0.02)
    assert (flesh.arterial_punctures, flesh.artery_gap_mm < 0) == (1, True)


def test_a_failure_is_named_by_what_was_felt_and_seen():
    puncture = Puncture()
    assert not puncture.detect_drop([(0.02 * index, 0.01 * index) for index in range(30)], 3.0)
    assert puncture.failure() is alarms.NO_PUNCTURE
    assert puncture.detect_drop([(0.6, 0.1)], 3.1)
    assert puncture.failure() is alarms.NO_FLASHBACK
    assert puncture.detect_drop([(0.7, 0.3), (0.72, 0.1)], 4.5)
    assert puncture.failure() is alarms.THROUGH
