import json

import numpy as np
import pytest
import SimpleITK
import trimesh
from sweeps import pose

from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.core.validation import Schema, validated
from trocar.formats.marked_points import PointMm, read_point, write_markups
from trocar.formats.volumes import Volume, write_volume
from trocar.phantoms.rendering.lesions import lesion_volume
from trocar.ultrasound.outline_volumes import outline_volume

GRID = pose((-40, 25, 10), (0.3, -0.5, 0.8)) @ np.diag([0.5, 0.6, 0.8, 1])
CENTRE_MM = apply(GRID, np.array([38.3, 30.6, 24.2]))
RADII_MM = np.array([10, 7, 5.5])


def ellipsoid(inside=40, outside=130, noise=15, grid=GRID):
    points = apply(grid, np.moveaxis(np.indices((50, 64, 80))[::-1], 0, -1))
    centre_mm = apply(grid @ np.linalg.inv(GRID), CENTRE_MM)
    levels = np.where((((points - centre_mm) / RADII_MM) ** 2).sum(axis=-1) < 1, inside, outside)
    return Volume(
        (levels + np.random.default_rng(0).normal(0, noise, levels.shape)).clip(0, 255).astype(np.uint8), grid
    )


def spelt(numbers):
    return ",".join(f"{number:.2f}" for number in np.ravel(numbers))


@pytest.fixture
def file(tmp_path):
    write_volume(tmp_path / "liver.mha", ellipsoid())
    return tmp_path / "liver.mha"


@pytest.mark.parametrize("levels", [(40, 130, 15), (190, 110, 25), (0, 120, 0), (200, 0, 0)], ids=str)
@pytest.mark.parametrize(
    "hint",
    [
        {"at": CENTRE_MM + np.array([5, -2, 1])},
        {"box": [CENTRE_MM + 1.2 * RADII_MM, CENTRE_MM - 1.1 * RADII_MM]},
    ],
)
def test_an_ellipsoid_has_its_own_centre_diameters_and_volume(levels, hint):
    centre, diameters, content = outline_volume(ellipsoid(*levels), **hint).sizes()
    assert np.linalg.norm(centre.value - CENTRE_MM) < min(0.15, centre.radius95)
    assert [one.value for one in diameters] == pytest.approx(2 * RADII_MM, abs=0.5)
    assert content.value == pytest.approx(4 / 3 * np.pi * RADII_MM.prod(), rel=0.04)


@pytest.mark.parametrize("seed", range(500, 504))
def test_lobed_lesions_in_speckle_are_outlined_and_speckle_alone_is_refused(seed):
    lesion = lesion_volume(seed)
    mask = outline_volume(lesion.volume, at=lesion.centre_mm + 1).mask.voxels > 0
    assert 2 * (mask & lesion.mask).sum() / (mask.sum() + lesion.mask.sum()) > 0.85
    with pytest.raises(InputError, match="nothing there"):
        outline_volume(lesion_volume(seed, contrast_db=0).volume, at=lesion.centre_mm)


def test_the_mask_the_mesh_and_the_centre_agree_in_other_programs(trocar, file, tmp_path):
    ras = f"ras:{spelt(CENTRE_MM * [-1, -1, 1])}"
    told = json.loads(trocar("outline", file, "--at", ras, "-o", tmp_path / "a.seg.nrrd", "--json").out)
    statistics = SimpleITK.LabelShapeStatisticsImageFilter()
    statistics.Execute(SimpleITK.ReadImage(tmp_path / "a.seg.nrrd"))
    assert statistics.GetCentroid(1) == pytest.approx(CENTRE_MM, abs=0.15)
    assert statistics.GetPhysicalSize(1) == pytest.approx(told["volume_mm3"], rel=0.01)
    assert told["bounds"]["volume_mm3"]["low95"] < told["volume_mm3"] < told["bounds"]["volume_mm3"]["high95"]
    assert read_point(tmp_path / "a.mrk.json") == pytest.approx(told["centre_mm"], abs=1e-3)

    assert trocar("outline", file, "--at", tmp_path / "a.mrk.json", "-o", tmp_path / "b.stl").code == 0
    mesh = trimesh.load(tmp_path / "b.stl")
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(told["volume_mm3"], rel=0.01)
    assert mesh.center_mass == pytest.approx(CENTRE_MM, abs=0.15)


@pytest.mark.parametrize("is_cropped", [False, True])
def test_a_lesion_that_the_sweep_cuts_has_no_size_and_leaves_no_stale_centre(
    trocar, file, tmp_path, is_cropped
):
    arguments = "outline", file, "--at", spelt(CENTRE_MM), "-o", tmp_path / "a.nrrd"
    assert trocar(*arguments).code == 0
    voxels = ellipsoid().voxels
    voxels[29:] = 0
    write_volume(file, Volume(voxels[:29] if is_cropped else voxels, GRID))
    assert "withheld: the lesion runs out of what was swept" in trocar(*arguments).out
    assert not (tmp_path / "a.mrk.json").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--at", "900,0,0", "-o", "a.nrrd"], "outside the volume"),
        (["--at", "10,20", "-o", "a.nrrd"], "not 3 numbers"),
        (["-o", "a.nrrd"], "one of --at and --box"),
        (["--at", spelt(CENTRE_MM), "-o", "a.png"], "not saved as '.png'"),
        (["--at", spelt(CENTRE_MM), "-o", "liver.mha"], "input"),
    ],
)
def test_mistakes_are_named_and_write_nothing(trocar, file, monkeypatch, words, cause):
    monkeypatch.chdir(file.parent)
    result = trocar("outline", file, *words)
    assert (result.code, list(file.parent.iterdir())) == (2, [file])
    assert cause in result.err


def test_the_centre_never_replaces_a_persons_own_points(trocar, file):
    write_markups(file.with_name("a.mrk.json"), [[1, 2, 3]], ["entry"])
    assert trocar("outline", file, "--at", spelt(CENTRE_MM), "-o", file.with_name("a.stl")).code == 2
    assert read_point(file.with_name("a.mrk.json")).tolist() == [1, 2, 3]


def test_settings_take_a_point_from_a_file_beside_the_rig(tmp_path):
    class Settings(Schema):
        target_mm: PointMm

    write_markups(tmp_path / "one.mrk.json", [[1, 2, 3]], ["centre"])
    write_markups(tmp_path / "two.mrk.json", [[1, 2, 3], [4, 5, 6]], ["a", "b"])
    for given in ("one.mrk.json", [1, 2, 3]):
        assert validated(Settings, {"target_mm": given}, file=tmp_path / "rig.toml").target_mm == (1, 2, 3)
    with pytest.raises(InputError, match="2 points"):
        validated(Settings, {"target_mm": "two.mrk.json"}, file=tmp_path / "rig.toml")
    with pytest.raises(InputError, match="except in a rig file"):
        validated(Settings, {"target_mm": str(tmp_path / "one.mrk.json")})
