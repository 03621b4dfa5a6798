import cv2
import numpy as np
import pytest

from trocar.phantoms.rendering.bmode import Scanner, Slice, b_mode
from trocar.phantoms.rendering.duplex import Contact, Doppler, Needle, render_duplex
from trocar.phantoms.rendering.forearm import Forearm, Vein
from trocar.phantoms.rendering.infrared import Sensor, render_infrared
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Section, Vessel
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.stereo_rig import StereoRig

RAW = Scanner(smoothing_px=0, noise_db=-80, dynamic_range_db=80)


def uniform(shift_mm=0.0, along_mm=0.0, **fields):
    across, down = RAW.grid_mm
    tissue = Slice(np.ones(RAW.shape, np.float32), across + shift_mm, down, along_mm, **fields)
    return b_mode(tissue, RAW, np.random.default_rng(0)) / 255 * RAW.dynamic_range_db


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_speckle_has_the_spread_of_a_rayleigh_envelope():
    assert uniform().std() == pytest.approx(5.57, rel=0.06)


def test_speckle_moves_with_the_tissue_and_fades_out_of_plane():
    assert correlation(uniform()[:, 16:-8], uniform(shift_mm=1)[:, 8:-16]) > 0.99
    assert correlation(uniform(), uniform(along_mm=0.1)) > 0.8
    assert abs(correlation(uniform(), uniform(along_mm=3))) < 0.1


def test_an_absorber_takes_its_loss_from_everything_below():
    loss = np.zeros(RAW.shape, np.float32)
    loss[40:56] = 5
    assert (uniform() - uniform(loss_db_per_mm=loss))[70:].mean() == pytest.approx(2 * 5, abs=0.4)


def test_a_probe_closes_a_vein_long_before_an_artery():
    vein, artery = Vessel(Label.VEIN, 3, 80, 3), Vessel(Label.ARTERY, 3, 400, 25)
    assert vein.section(0, 5, 0, pressure_kpa=3).height_mm == pytest.approx(1.5)
    assert artery.section(0, 5, 0, pressure_kpa=3).height_mm > 2.9
    assert artery.section(0, 5, 0.2).speed_mm_s > 5 * artery.section(0, 5, 0.9).speed_mm_s


def duplex(sections, **options):
    return render_duplex(Limb(1), sections, Scanner(), np.random.default_rng(0), **options)


def test_a_lumen_is_dark_where_its_label_is_and_coloured_by_direction():
    sections = [Section(Label.ARTERY, -5, 8, 4, 4, 150), Section(Label.VEIN, 5, 8, 5, 2, -150)]
    frame = duplex(sections, doppler=Doppler())
    artery, vein = frame.labels == Label.ARTERY, frame.labels == Label.VEIN
    assert vein.sum() / 64 == pytest.approx(np.pi * 2.5 * 1, rel=0.03)
    assert np.argwhere(artery).mean(axis=0) == pytest.approx((63.5, 55.5), abs=0.1)
    assert frame.b_mode[artery].mean() < 0.5 * frame.b_mode[40:90].mean()
    assert (frame.image[artery].mean(axis=0).argmax(), frame.image[vein].mean(axis=0).argmax()) == (0, 2)


def test_a_needle_shows_only_once_it_reaches_the_plane():
    def shown(tip_along_mm):
        return duplex([], needle=Needle(np.array([0, -20, 6.0]), np.array([0, tip_along_mm, 6.0]))).b_mode

    assert np.array_equal(shown(-3), duplex([]).b_mode)
    assert shown(1)[48, 96] > 200


def test_a_probe_in_the_air_shows_no_vessel():
    frame = duplex([Section(Label.VEIN, 0, 8, 4, 4)], contact=Contact(coupling=0))
    assert not frame.labels.any()
    assert frame.b_mode[100:].max() < 40


def forearm(depth_mm=1.0, melanin=0.3):
    arm = Forearm([Vein(np.array([[10.0, -30], [10, 30]]), 3, depth_mm)], melanin=melanin, hair=0)
    pose = np.eye(4)
    pose[2, 3] = 180
    return arm, render_infrared(
        arm, pose, StereoRig(), Sensor(noise_levels=0, gloss=0), np.random.default_rng(0)
    )


def test_a_vein_appears_where_its_point_projects_in_both_views():
    arm, frame = forearm()
    x, _, z = arm.point_mm(np.array([10.0, 0])) + np.array([0, 0, 180])
    column = 127.5 + 360 * x / z
    disparity = 360 * 24 * (1 / z - 1 / 200)
    assert np.flatnonzero(frame.labels[128]).mean() == pytest.approx(column, abs=0.8)  # Paths snap to texels.
    assert frame.disparity_px[128, round(column)] == pytest.approx(disparity, abs=0.02)
    assert StereoRig().points_mm(column, 127.5, disparity) == pytest.approx((x, 0, z))
    darkest = cv2.blur(frame.right.astype(float), (3, 21))[128, 110:170].argmin() + 110
    assert darkest == pytest.approx(column - disparity, abs=1.5)


def test_deep_veins_and_dark_skin_give_less_contrast():
    def contrast(**options):
        _, frame = forearm(**options)
        row, vein = frame.left[120:136].mean(axis=0), np.flatnonzero(frame.labels[128])
        return 1 - row[vein].mean() / row[[vein[0] - 12, vein[-1] + 12]].mean()

    assert contrast() > contrast(melanin=1) > contrast(melanin=1, depth_mm=4) > 0
