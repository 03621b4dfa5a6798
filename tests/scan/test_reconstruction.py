import itertools
import json

import numpy as np
import pytest
import SimpleITK
from sweeps import IMAGE_TO_PROBE, pose, write_config, write_mha

from trocar.formats.volumes import read_volume
from trocar.procedures.scan import Grid, HoleFilling, ReconstructionSettings, Reconstructor, reconstruct
from trocar.procedures.scan.holes import fill_holes

FRAMES = np.random.default_rng(0).integers(1, 255, (5, 9, 11), dtype=np.uint8)
STACK = [pose((0, 0, 0.5 * index)) for index in range(5)]


@pytest.fixture
def sweep(tmp_path):
    return write_mha(tmp_path / "a.igs.mha", FRAMES, ProbeToTracker=STACK, ReferenceToTracker=[pose()] * 5)


def by_definition(frames, poses, grid, linear, mode):
    """Pixel by pixel, in voxels of 1 mm."""
    found = {}
    for frame, placed in zip(frames, poses, strict=True):
        for (row, column), value in np.ndenumerate(frame):
            point = (placed @ [column, row, 0, 1])[:3] - grid.origin_mm
            corners = (
                np.floor(point) + list(itertools.product((0, 1), repeat=3)) if linear else [point.round()]
            )
            for corner in corners:
                weight = np.prod(1 - abs(point - corner)) if linear else 1
                if (corner >= 0).all() and (corner < grid.size).all() and (mode == "MEAN" or weight >= 0.125):
                    found.setdefault(tuple(corner[::-1].astype(int)), []).append((value, weight))
    voxels = np.zeros(grid.size[::-1])
    for index, samples in found.items():
        values, weights = np.array(samples).T
        voxels[index] = {
            "MEAN": values @ weights / weights.sum(),
            "MAXIMUM": values.max(),
            "LATEST": values[-1],
        }[mode]
    return voxels


@pytest.mark.parametrize("mode", ["MEAN", "MAXIMUM", "LATEST"])
@pytest.mark.parametrize("interpolation", ["NEAREST_NEIGHBOR", "LINEAR"])
def test_each_mode_follows_its_definition(interpolation, mode):
    random = np.random.default_rng(1)
    poses = [pose(random.normal(size=3), random.normal(size=3) / 2) @ IMAGE_TO_PROBE for _ in FRAMES]
    grid = Grid((-1.1, -0.7, -2.3), (5, 6, 4))
    settings = ReconstructionSettings(
        output_spacing=(1, 1, 1), interpolation=interpolation, compounding_mode=mode
    )
    live = Reconstructor(settings, grid, exact_mean=True)
    assert all(live.add(frame, placed) for frame, placed in zip(FRAMES, poses, strict=True))
    assert not live.add(FRAMES[0], np.full((4, 4), np.nan))
    expected = by_definition(FRAMES, poses, grid, interpolation == "LINEAR", mode)
    np.testing.assert_allclose(live.volume().voxels, expected, atol=0.51)
    assert 40 < np.count_nonzero(expected) < expected.size


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", FRAMES),
        ('ClipRectangleOrigin="2 1" ClipRectangleSize="4 3"', FRAMES[:, 1:5, 2:7]),
        ('OutputOrigin="0.5 0 1" OutputExtent="0 2 1 3 0 1"', FRAMES[2:4, 1:4, 1:4]),
        ('PixelRejectionThreshold="100"', FRAMES * (FRAMES >= 100)),
        ('SkipInterval="2" OutputSpacing="0.5 0.5 1"', FRAMES[::2]),
        (
            'FanAnglesDeg="-45 0" FanOriginPixel="7.5 -1" FanRadiusStartPixel="3" FanRadiusStopPixel="9"',
            FRAMES
            * [
                [0 < 7.5 - u < v + 1 and 9 <= (u - 7.5) ** 2 + (v + 1) ** 2 <= 81 for u in range(11)]
                for v in range(9)
            ],
        ),
        (
            # PLUS's optimised loop bounds each row by the fan's edges, plus and minus one.
            'Optimization="FULL" FanAnglesDeg="-45 45" FanOriginPixel="5.5 -1" FanRadiusStartPixel="3" '
            'FanRadiusStopPixel="7"',
            FRAMES
            * [
                [
                    max(9 - y * y, 0) ** 0.5 - 1 < abs(u - 5.5) <= min(y, max(49 - y * y, 0) ** 0.5) - 1
                    for u in range(11)
                ]
                for y in range(1, 10)
            ],
        ),
    ],
)
def test_settings_of_the_xml(tmp_path, sweep, settings, expected):
    volume = reconstruct(sweep, write_config(tmp_path / "plus.xml", settings)).volume
    np.testing.assert_array_equal(volume.voxels, expected)


def test_sticks_take_the_shortest_way_across_a_hole():
    values = np.zeros((12, 5, 5), np.float32)
    values[0], values[4], values[11] = 10, 50, 90
    fill_holes(values, np.sign(values), [HoleFilling(type="STICK", stick_length_limit=7)])
    np.testing.assert_allclose(values[:, 2, 2], [10, 20, 30, 40, 50, 0, 0, 0, 0, 0, 0, 90], rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "far_weight"),
    [
        ("GAUSSIAN", np.exp(-1.5)),
        ("GAUSSIAN_ACCUMULATION", 3 * np.exp(-1.5)),
        ("DISTANCE_WEIGHT_INVERSE", 0.5),
        ("NEAREST_NEIGHBOR", 0),
    ],
)
def test_neighbourhoods_weigh_two_voxels_as_plus_does(kind, far_weight):
    weights = np.zeros((5, 5, 5), np.float32)
    weights[2, 2, 1], weights[2, 2, 4] = 1, 3
    for ratio, expected in ((0, (10 + 30 * far_weight) / (1 + far_weight)), (0.02, 0)):
        values = 10 * weights
        fill_holes(values, weights, [HoleFilling(type=kind, size=5, minimum_known_voxels_ratio=ratio)])
        assert values[2, 2, 2] == pytest.approx(expected, rel=1e-5)


def test_poses_from_another_file_are_taken_by_time(tmp_path):
    tracker_s = np.arange(-0.3, 1, 0.07)
    poses = np.array([pose((0, 0, 5 * (time_s - 0.03))) for time_s in tracker_s])
    poses[np.argmin(abs(tracker_s - 0.21))] = np.nan
    tracker = write_mha(tmp_path / "tracker.mha", None, tracker_s, ProbeToReference=poses)
    video, config = write_mha(tmp_path / "video.mha", FRAMES), write_config(tmp_path / "plus.xml")
    result = reconstruct(video, config, tracker=tracker, lag_s=0.03)
    np.testing.assert_array_equal(result.volume.voxels, FRAMES * np.reshape([1, 0, 0, 1, 1], (5, 1, 1)))
    assert result.frames_used == 3 and result.volume.origin_mm == pytest.approx([0, 0, 0], abs=1e-9)


def test_a_frame_called_ras_lands_there_in_slicer(tmp_path, trocar):
    sweep = write_mha(tmp_path / "a.mha", FRAMES, ProbeToRAS=[pose((10, 20, 30)) @ step for step in STACK])
    config = write_config(tmp_path / "plus.xml", 'ReferenceCoordinateFrame="RAS"')
    assert trocar("scan", "reconstruct", sweep, "--config", config, "-o", tmp_path / "v.nrrd").code == 0
    lps = SimpleITK.ReadImage(tmp_path / "v.nrrd").TransformIndexToPhysicalPoint((2, 4, 2))
    assert lps == pytest.approx((-11, -22, 31))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"settings": 'CompoundingMode="IMPORTANCE_MASK"'},
            'CompoundingMode="IMPORTANCE_MASK" is not implemented',
        ),
        ({"settings": 'EnableFanAnglesAutoDetect="true"'}, "EnableFanAnglesAutoDetect"),
        ({"settings": 'Sharpen="ON"'}, "'Sharpen'"),
        ({"settings": 'Interpolation="CUBIC"'}, "Interpolation"),
        ({"settings": 'FillHoles="ON"'}, "HoleFillingElement"),
        ({"settings": 'FillHoles="ON"', "inner": '<HoleFillingElement Type="KRIGING"/>'}, "KRIGING"),
        ({"settings": 'FillHoles="ON"', "inner": '<HoleFillingElement Type="STICK" Bend="1"/>'}, "Bend"),
        ({"settings": 'OutputSpacing="0.0001 0.0001 0.0001"'}, "larger OutputSpacing"),
        ({"settings": 'OutputSpacing="0,5 0,5 0,5"'}, "OutputSpacing"),
        ({"settings": 'ClipRectangleOrigin="50 50" ClipRectangleSize="5 5"'}, "outside the image"),
        ({"settings": 'ReferenceCoordinateFrame="Table"'}, "TableToTracker is missing"),
        ({"settings": "<"}, "not well-formed XML"),
        ({"image_to_probe": None}, "ImageToProbe, is missing"),
        ({"image_to_probe": np.diag([-0.5, 0.5, 0.5, 1])}, "ImageToProbe is mirrored"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(tmp_path, trocar, sweep, config, message):
    config, output = write_config(tmp_path / "plus.xml", **config), tmp_path / "v.mha"
    result = trocar("scan", "reconstruct", sweep, "--config", config, "-o", output)
    assert result.code == 2 and message in result.err and not output.exists()


@pytest.mark.parametrize(
    ("poses", "message"),
    [
        ({"ReferenceToTracker": STACK}, "ProbeToTracker is missing"),
        ({"ProbeToTracker": STACK}, "ReferenceToTracker is missing"),
        ({"ProbeToReference": np.full((5, 4, 4), np.nan)}, "ProbeToReference is invalid in every frame"),
    ],
)
def test_a_missing_transform_is_named(tmp_path, trocar, poses, message):
    sweep, config = write_mha(tmp_path / "a.mha", FRAMES, **poses), write_config(tmp_path / "plus.xml")
    assert message in trocar("scan", "reconstruct", sweep, "--config", config, "-o", tmp_path / "v.mha").err


@pytest.mark.parametrize(
    ("folder", "sweep", "config", "reference"),
    [
        ("plus_spine_sweep", "*.igs.mha", "*NN_MEAN.xml", "*volumeRef.mha"),
        ("plus_spine_sweep", "*.igs.mha", "*Only.xml", "*Reconstructed.mha"),
        ("plus_nwire_sweep", "*.igs.nrrd", "*.xml", "*Reconstructed.mha"),
    ],
)
def test_real_sweeps_match_the_volumes_of_plus(data, tmp_path, trocar, folder, sweep, config, reference):
    sweep, config, reference = (
        next((data / "recordings" / folder).glob(name)) for name in (sweep, config, reference)
    )
    result = trocar("scan", "reconstruct", sweep, "--config", config, "-o", tmp_path / "v.mha", "--json")
    ours, theirs = SimpleITK.ReadImage(tmp_path / "v.mha"), SimpleITK.ReadImage(reference)
    assert np.allclose(json.loads(result.out)["origin_mm"], theirs.GetOrigin(), atol=1e-3)
    assert np.allclose(ours.GetSize(), theirs.GetSize(), atol=1)
    voxels = [
        SimpleITK.GetArrayFromImage(image).ravel() for image in (SimpleITK.Resample(ours, theirs), theirs)
    ]
    print(f"{reference.name}: r = {np.corrcoef(voxels)[0, 1]:.4f}")
    assert np.corrcoef(voxels)[0, 1] > 0.995


def test_a_cropped_sweep_lands_inside_the_whole_one(data):
    wires = data / "recordings" / "plus_nwire_sweep"
    cropped = data / "recordings" / "plus_format_variants" / "NwirePhantomFreehandCropped.igs.mha"
    part, whole = (
        reconstruct(cropped, next(wires.glob("*.xml"))).volume,
        read_volume(next(wires.glob("*ted.mha"))),
    )
    bright = np.argwhere(part.voxels > 50)
    index = np.rint(bright + (part.origin_mm - whole.origin_mm)[::-1] / 0.5).astype(int)
    assert len(bright) > 20 and np.mean(whole.voxels[tuple(index.T)] > 10) > 0.9
