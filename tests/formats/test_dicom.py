import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid
from pydicom.pixels import convert_color_space

from trocar.formats.inspection import inspect
from trocar.formats.sources import open_source

GREY = np.random.default_rng(0).integers(0, 90, (2, 12, 16), dtype=np.uint8)


def write_dicom(path, frames, colour_space="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.UltrasoundMultiFrameImageStorage, "1.2.3"
    dataset.PatientName, dataset.PatientID = "Surname^Given", "ID0042"
    dataset.set_pixel_data(frames, colour_space, 8 * frames.itemsize)
    dataset.file_meta.TransferSyntaxUID = syntax
    if not syntax.is_little_endian:
        dataset.PixelData = frames.byteswap().tobytes()
    dataset.update(tags)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def frames_of(path):
    return open_source(path).streams[0].array()


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_either_byte_order(tmp_path, syntax):
    deep = GREY.astype(np.uint16) * 300
    path = write_dicom(tmp_path / "IM0001", deep, syntax=syntax, FrameTimeVector=[0, 40])
    np.testing.assert_array_equal(frames_of(path), deep)
    assert open_source(path).streams[0].time_s.tolist() == [0, 0.04]


def test_a_big_endian_palette(tmp_path):
    table = np.arange(256, dtype=np.uint16) << 8
    tags = {}
    for colour, entries in {"Red": table, "Green": table[::-1], "Blue": table * 0}.items():
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = entries.astype(">u2").tobytes()
    path = write_dicom(tmp_path / "a.dcm", GREY, "PALETTE COLOR", uid.ExplicitVRBigEndian, **tags)
    np.testing.assert_array_equal(frames_of(path), np.stack([GREY, 255 - GREY, 0 * GREY], axis=-1))


@pytest.mark.parametrize("label", ["YBR_FULL", "RGB"])
def test_grey_tissue_in_ybr_stays_grey_even_when_labelled_rgb(tmp_path, label):
    colours = np.stack([GREY] * 3, axis=-1)
    path = write_dicom(tmp_path / "a.dcm", convert_color_space(colours, "RGB", "YBR_FULL"), label)
    np.testing.assert_allclose(frames_of(path), colours, atol=1)


def test_the_patient_is_never_shown_or_exported(tmp_path, trocar):
    path = write_dicom(tmp_path / "a.dcm", GREY, FrameTime=40)
    assert trocar("export", path, "-o", tmp_path / "a.igs.mha").code == 0
    shown = trocar("inspect", path, "--json").out + (tmp_path / "a.igs.mha").read_text("latin-1")
    assert "Seq_Frame0001" in shown and "Surname" not in shown and "ID0042" not in shown


@pytest.mark.parametrize(
    ("name", "frames", "shape", "spacing_mm", "note"),
    [
        ("OBXXXX1A_rle_2frame", 2, (600, 800, 3), (0.262288, 0.262288), ""),
        ("gdcm-US-ALOKA-16", 1, (480, 640, 3), (0.382653, 0.382653), ""),
        ("examples_ybr_color", 30, (240, 320, 3), None, "unreliable"),
        ("US1_J2KR", 1, (480, 640, 3), None, "unknown"),
        ("color-pl", 1, (120, 256, 3), None, "unknown"),
    ],
)
def test_real_files(data, tmp_path, trocar, name, frames, shape, spacing_mm, note):
    path = data / "recordings" / "dicom_ultrasound" / f"{name}.dcm"
    found, pixels = inspect(path), frames_of(path)
    assert found["frames"] == frames and found["spacing_mm"] == pytest.approx(spacing_mm, abs=1e-6)
    assert note in "".join(found["notes"]) and pixels.shape == (frames, *shape)
    assert np.median(np.ptp(pixels[0], axis=-1)) < 8, "most of an ultrasound image is grey"
    if note:
        assert note in trocar("inspect", path, "--measure", "100,50,110,60").err
    for share in (0.002, 0.3, 0.9):
        (tmp_path / "cut.dcm").write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        assert "truncated" in trocar("inspect", tmp_path / "cut.dcm").err


def test_calipers_measure_what_the_scanner_prints(data, trocar):
    path = data / "recordings" / "dicom_ultrasound" / "OBXXXX1A_rle_2frame.dcm"
    found = json.loads(trocar("inspect", path, "--measure", "459,290,498,301", "--json").out)
    assert round(found["distance_mm"] / 10, 2) == 1.06
    assert "no calibrated region" in trocar("inspect", path, "--measure", "459,290,498,550").err


def test_bytes_stored_as_big_endian_words(tmp_path):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", GREY, syntax=uid.ExplicitVRBigEndian))
    dataset["PixelData"].VR, dataset.PixelData = "OW", GREY.view(np.uint16).byteswap().tobytes()
    dataset.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(frames_of(tmp_path / "a.dcm"), GREY)


def test_lossless_jpeg_from_another_toolkit(tmp_path):
    writer = SimpleITK.ImageFileWriter()
    writer.SetFileName(str(tmp_path / "a.dcm"))
    writer.SetUseCompression(True)
    writer.SetCompressor("JPEG")
    writer.Execute(SimpleITK.GetImageFromArray(GREY[0]))
    assert "Non-Hierarchical" in inspect(tmp_path / "a.dcm")["transfer_syntax"]
    np.testing.assert_array_equal(frames_of(tmp_path / "a.dcm")[0], GREY[0])


def test_a_region_without_corners_is_no_damage(tmp_path):
    region = pydicom.Dataset()
    region.PhysicalDeltaX = region.PhysicalDeltaY = 1
    assert (
        inspect(write_dicom(tmp_path / "a.dcm", GREY, SequenceOfUltrasoundRegions=[region]))["spacing_mm"]
        is None
    )


@pytest.mark.parametrize("codec", ["lossless", "2000", "baseline"])
def test_damage_that_kills_gdcm_is_an_error(trocar, codec):
    result = trocar("inspect", Path(__file__).parents[1] / "cases" / "dicom-damaged" / f"jpeg_{codec}.dcm")
    assert result.code == 2 and "damaged" in result.err


def test_a_real_segmented_palette_in_the_other_byte_order(data, tmp_path):
    path = data / "recordings" / "dicom_ultrasound" / "gdcm-US-ALOKA-16.dcm"
    original, swapped = pydicom.dcmread(path), pydicom.Dataset()
    for element in original.group_dataset(0x28):
        is_words = isinstance(element.value, bytes)
        swapped.add_new(
            element.tag,
            element.VR,
            np.frombuffer(element.value, "u2").byteswap().tobytes() if is_words else element.value,
        )
    tags = {element.keyword: element.value for element in swapped}
    other = write_dicom(tmp_path / "a.dcm", original.pixel_array, syntax=uid.ExplicitVRBigEndian, **tags)
    np.testing.assert_array_equal(frames_of(other), frames_of(path))
