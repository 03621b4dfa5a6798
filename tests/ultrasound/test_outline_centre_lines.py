import numpy as np
import pytest
from sweeps import pose, write_config, write_mha

from trocar.formats.points import read_points
from trocar.formats.tables import read_table
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Contact, render_duplex
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Section
from trocar.ultrasound.centre_lines import centre_lines
from trocar.ultrasound.placed_sweep import PlacedSweep
from trocar.vision.vessels.labels import Label

PIXEL = np.diag([0.2, 0.2, 0.2, 1])
START_MM, DIAMETER_MM = np.array([8.0, 12.0, 0.0]), 5.0
SHIFT_MM = np.array([30, -10, 5])


def heading(slant_rad):
    return np.array([np.sin(slant_rad), 0, np.cos(slant_rad)])


def off_axis_mm(points, slant_rad):
    return np.linalg.norm(np.cross(points - START_MM, heading(slant_rad)), axis=-1)


def sightings(heights_mm, slant_rad):
    diameter_px = DIAMETER_MM / 0.2 / np.sqrt(np.cos(slant_rad))
    sizes = {"diameter_px": diameter_px, "diameter_low95_px": 0.9 * diameter_px}
    sizes |= {"diameter_high95_px": 1.1 * diameter_px, "centre_radius95_px": 2, "track": 1, "kind": "vein"}
    columns = (START_MM[0] + heights_mm * np.tan(slant_rad)) / 0.2
    seen = [sizes | {"frame": frame, "column_px": at, "row_px": 60} for frame, at in enumerate(columns)]
    return seen, PlacedSweep(np.array([pose((0, 0, z)) @ PIXEL for z in heights_mm]), (128, 128), "Reference")


def test_a_slanted_vessel_swept_there_and_back_gives_one_line_of_its_true_diameter():
    seen, sweep = sightings(10 - 10 * np.cos(np.linspace(0, 5, 120)), 0.8)
    seen[30]["row_px"] += 40
    sweep.image_to_mm[50] = np.nan
    (line,) = centre_lines(seen, sweep)
    assert off_axis_mm(line.points_mm, 0.8).max() < 0.02
    assert np.diff(line.points_mm[:, 2]) == pytest.approx(1, abs=0.05)
    assert line.sizes_mm[:, 0] == pytest.approx(DIAMETER_MM, abs=0.01)


def test_a_still_probe_gives_no_line_and_a_lengthwise_cut_no_diameter():
    assert not centre_lines(*sightings(np.linspace(0, 1, 50), 0))
    (line,) = centre_lines(*sightings(np.linspace(0, 10, 50), 1.2))
    assert np.isnan(line.sizes_mm[:, 0]).all()


def test_segmenting_a_tracked_sweep_places_the_vessel_in_the_reference_frame(trocar, tmp_path):
    rng, heights_mm = np.random.default_rng(0), np.linspace(0, 14, 30)
    limb, scanner, frames = Limb(0), Scanner(25.6, 25.6, (128, 128)), []
    for z in heights_mm:
        across_mm = START_MM[0] + z * np.tan(0.5) + 0.1 - 12.8
        section = Section(Label.VEIN, across_mm, START_MM[1] + 0.1, DIAMETER_MM / np.cos(0.5), DIAMETER_MM)
        frames.append(render_duplex(limb, [section], scanner, rng, contact=Contact(along_mm=z)).b_mode)
    poses = {
        "ProbeToTracker": [pose((0, 0, z)) for z in heights_mm],
        "ReferenceToTracker": [pose(-SHIFT_MM)] * 30,
    }
    sweep = write_mha(tmp_path / "sweep.igs.mha", np.array(frames), **poses)
    config = write_config(tmp_path / "plus.xml", image_to_probe=PIXEL)
    result = trocar("vein", "segment", sweep, "--modality", "us", "--config", config, "-o", tmp_path / "out")
    assert result.code == 0, result.err
    table = read_table(tmp_path / "out" / "centre-lines.csv")
    found = table.numbers(["x_mm", "y_mm", "z_mm"])
    assert len(found) >= 12
    assert off_axis_mm(found - SHIFT_MM, 0.5).max() < 0.4
    assert table.numbers(["diameter_mm"]) == pytest.approx(DIAMETER_MM, rel=0.1)
    (curve,) = (tmp_path / "out").glob("centre-line-*.mrk.json")
    assert read_points(curve).positions_mm == pytest.approx(found, abs=1e-3)
