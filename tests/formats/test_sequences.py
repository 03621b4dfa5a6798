import json
import tracemalloc

import nrrd
import numpy as np
import pytest
import SimpleITK
from runtime.toy import wait_for
from sweeps import pose, write_mha

from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.formats.inspection import inspect
from trocar.formats.sources import open_source
from trocar.formats.tables import read_table
from trocar.formats.volumes import Volume, read_volume, write_volume
from trocar.runtime import Rig, start_rig

FRAMES = np.random.default_rng(0).integers(0, 255, (3, 4, 5), dtype=np.uint8)


def images(path):
    return open_source(path).stream(None, Kind.IMAGE).array()


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        ("MFA", FRAMES),
        ("UF", FRAMES[:, :, ::-1]),
        ("MN", FRAMES[:, ::-1]),
        ("UNA", FRAMES[:, ::-1, ::-1]),
        ("FM", FRAMES.swapaxes(1, 2)),
        ("FU", FRAMES.swapaxes(1, 2)[:, ::-1]),
        ("NM", FRAMES.swapaxes(1, 2)[:, :, ::-1]),
        ("NU", FRAMES.swapaxes(1, 2)[:, ::-1, ::-1]),
    ],
)
def test_every_orientation_becomes_the_standard_one(tmp_path, orientation, stored):
    path = write_mha(tmp_path / "a.igs.mha", stored, header=f"UltrasoundImageOrientation = {orientation}")
    np.testing.assert_array_equal(images(path), FRAMES)


def test_detached_big_endian_pixels(tmp_path):
    deep = FRAMES.astype(np.uint16) * 200
    whole = write_mha(tmp_path / "a.mha", deep.astype(">u2"), header="BinaryDataByteOrderMSB = True")
    header, pixels = whole.read_bytes().split(b"LOCAL\n")
    (tmp_path / "a.mhd").write_bytes(header + b"a.raw\n")
    (tmp_path / "a.raw").write_bytes(pixels)
    np.testing.assert_array_equal(images(tmp_path / "a.mhd"), deep)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2"])
def test_three_frames_from_slicer_are_not_colours(tmp_path, encoding):
    path = tmp_path / "a.seq.nrrd"
    header = {"kinds": ["list", "domain", "domain", "domain"], "encoding": encoding}
    header |= {"axis 0 index type": "numeric", "axis 0 index values": "0 0.25 0.5"}
    nrrd.write(str(path), FRAMES.transpose(0, 2, 1)[..., None], header)
    path.write_bytes(path.read_bytes().replace(b"dimension: 4\n", b"dimension: 4\n" * 2))
    np.testing.assert_array_equal(images(path), FRAMES)
    assert open_source(path).streams[0].time_s.tolist() == [0, 0.25, 0.5]


@pytest.mark.parametrize("compress", [False, True])
def test_a_file_cut_anywhere_is_called_truncated(tmp_path, trocar, compress):
    whole = write_mha(tmp_path / "a.mha", FRAMES, compress=compress, ProbeToTracker=[pose()] * 3).read_bytes()
    for end in range(0, len(whole) - 6, 23):
        (tmp_path / "cut.mha").write_bytes(whole[:end])
        result = trocar("inspect", tmp_path / "cut.mha")
        assert result.code == 2 and "truncated" in result.err, end


def test_damaged_pixels_fail_their_checksum(tmp_path):
    whole = bytearray(write_mha(tmp_path / "a.mha", FRAMES, compress=True).read_bytes())
    whole[-20] ^= 1
    (tmp_path / "a.mha").write_bytes(whole)
    with pytest.raises(InputError, match="damaged"):
        images(tmp_path / "a.mha")


def test_a_long_sequence_is_never_in_memory_whole(tmp_path):
    path = write_mha(tmp_path / "long.mha", np.zeros((400, 400, 500), np.uint8), compress=True)
    tracemalloc.start()
    assert inspect(path)["frames"] == 400
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6 / 10


@pytest.mark.parametrize("suffix", [".mha", ".nrrd"])
def test_itk_puts_a_volume_where_we_do(tmp_path, suffix):
    placed = pose((10, -20, 30), (0.3, 0.2, -0.1)) @ np.diag([0.5, 0.6, 0.7, 1])
    write_volume(tmp_path / f"ours{suffix}", Volume(FRAMES, placed))
    image = SimpleITK.ReadImage(tmp_path / f"ours{suffix}")
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(image), FRAMES)
    np.testing.assert_allclose(image.TransformIndexToPhysicalPoint((4, 3, 2)), (placed @ [4, 3, 2, 1])[:3])
    SimpleITK.WriteImage(image, tmp_path / f"itk{suffix}")
    np.testing.assert_allclose(read_volume(tmp_path / f"itk{suffix}").index_to_mm, placed, atol=1e-5)


@pytest.mark.parametrize("suffix", [".igs.mha", ".igs.nrrd"])
def test_export_keeps_pixels_poses_and_hidden_tools(tmp_path, trocar, suffix):
    poses = np.array([pose((1, 2, 3), (0.1, 0, 0)), np.full((4, 4), np.nan), pose((4, 5, 6))])
    source, output = write_mha(tmp_path / "a.mha", FRAMES, ProbeToTracker=poses), tmp_path / f"out{suffix}"
    assert trocar("export", source, "-o", output).code == 0
    independent = (
        SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(output))
        if "mha" in suffix
        else nrrd.read(str(output))[0].T
    )
    np.testing.assert_array_equal(independent, FRAMES)
    np.testing.assert_allclose(open_source(output).stream("ProbeToTracker").array(), poses, atol=1e-9)
    assert "overwrite" in trocar("export", source, "-o", source).err


def test_a_recording_is_inspected_read_as_a_table_and_exported(tmp_path, trocar):
    recording = tmp_path / "run.mcap"
    settings = {"probe_calibration": None, "needle_calibration": None}  # So that there are no pictures.
    rig = Rig.parse(
        {"procedure": "breathing", "settings": settings, "devices": {"bench": {"type": "phantom"}}}
    )
    with start_rig(rig, record=recording, seconds=6, scripted=True, paced=False) as session:
        wait_for(lambda: not session.running)
    found = json.loads(trocar("inspect", recording, "--json").out)
    surrogate = next(stream for stream in found["streams"] if stream["name"] == "surrogate")
    assert found["spacing_mm"] is None and surrogate["rate_hz"] == pytest.approx(100, rel=0.02)
    assert len(read_table(f"{recording}:surrogate")) == surrogate["samples"] == found["frames"]
    assert "command_target_x_mm" in read_table(recording).names
    for name in ("run.igs.mha", "run.igs.nrrd"):
        assert trocar("export", recording, "-o", tmp_path / name).code == 0
        target = open_source(tmp_path / name).stream("CommandTargetToTracker")
        np.testing.assert_allclose(
            target.array()[:, :3, 3][target.valid],
            open_source(recording).stream("command_target").array()[target.valid],
        )
        assert 0 < target.valid.sum() < len(target)


@pytest.mark.parametrize(
    ("name", "frames", "shape", "duration_s"),
    [
        ("NwirePhantomFreehandCropped.igs.mha", 20, (150, 200), 2.0),
        ("TransformInterpolationTest.igs.mha", 500, (1, 1), 10.1),
        ("TimestampFilteringTest.igs.mha", 500, (1, 1), 32.2),
        ("ReferenceToRASCalibration.igs.mha", 93, (4, 4), 6.1),
        ("USTC_FrameGrabber_TemplateTranslationData.igs.mha", 100, (480, 640), 9.9),
        ("ColorNrrdSample.igs.nrrd", 1, (648, 1152, 3), None),
        ("NwirePhantomFreehand.igs.nrrd", 97, (616, 820), 10.2),
        ("EightLandmarkPointsTrackedForPhantomRegistration.igs.mha", 1000, (4, 4), 66.6),
        ("fCal_Test_Validation_3NWires_fCal2.0.igs.mha", 103, (616, 820), 8.0),
        ("WaterTankBottomTranslationTrackerBuffer-trimmed.igs.mha", 801, (4, 4), 20.7),
    ],
)
def test_real_sequences(data, name, frames, shape, duration_s):
    found = inspect(next((data / "recordings").glob(f"*/{name}")))
    assert (found["frames"], found["streams"][0]["shape"], found["spacing_mm"]) == (frames, shape, None)
    assert found["duration_s"] == pytest.approx(duration_s, abs=0.06)


def test_real_pixels_and_statuses(data):
    wires, variants = data / "recordings" / "plus_nwire_sweep", data / "recordings" / "plus_format_variants"
    by_itk = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(wires / "NwirePhantomFreehand.igs.mha"))
    assert np.array_equal(images(wires / "NwirePhantomFreehand.igs.nrrd"), by_itk)
    assert not open_source(wires / "NwirePhantomFreehand.igs.mha").stream("StylusToTracker").valid.any()
    flipped = next(variants.glob("USTC*"))
    assert np.array_equal(images(flipped), SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(flipped))[:, ::-1])
    streams = open_source(variants / "TransformInterpolationTest.igs.mha").of_kind(Kind.POSE)
    invalid = {stream.name: np.sum(~stream.valid) for stream in streams}
    assert invalid == {"ProbeToTracker": 1, "ReferenceToTracker": 0, "Stylus": 0}
    scale = inspect(wires / "NwirePhantomFreehand.igs.mha", next(wires.glob("*.xml")))["spacing_mm"]
    assert scale == pytest.approx((0.0781, 0.0744), abs=1e-4)
