"""Each limit of docs/reference/limits.md, through a command, with a file that is small on disk."""

import io
import re
import struct
import zipfile
import zlib
from pathlib import Path

import cv2
import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import zstandard
from formats.labs import COMMANDS, REGION, URDF, write_samples
from formats.test_dicom import GREY, write_dicom
from formats.test_rosbag import STORE, header, make, write_bag
from pydicom import uid
from rosbags.rosbag2 import CompressionMode, StoragePlugin, Writer

from trocar.core import limits
from trocar.core.errors import InputError
from trocar.formats import bag_storage
from trocar.formats.recording import Recording
from trocar.formats.tables import write_table
from trocar.vision import disparity

LIMITS = {name: limit for name, limit in vars(limits).items() if isinstance(limit, limits.Limit)}
RECORDING = Path(__file__).parents[1] / "runtime" / "version1" / "run.mcap"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


@pytest.fixture(autouse=True)
def in_samples(samples, monkeypatch):
    monkeypatch.chdir(samples)


def written(content):
    return lambda path: path.write_bytes(content if isinstance(content, bytes) else content.encode())


def hollow(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size + 1)

    return write


def workbook(far_cell):
    def write(path):
        book = openpyxl.Workbook()
        book.active["A1"] = book.active[far_cell] = 1
        book.save(path)

    return write


def swollen_workbook(path):
    workbook("B2")(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/sharedStrings2.xml", "")
        archive.filelist[-1].file_size = 3 << 30


def swollen_matlab(path):
    scipy.io.savemat(path, {})
    variable = zlib.compress(struct.pack("<II", 14, 3 << 30) + bytes(5000))
    path.write_bytes(path.read_bytes() + struct.pack("<II", 15, len(variable)) + variable)


def hdf5(*shape):
    def write(path):
        with h5py.File(path, "w") as file:
            file.create_dataset("x", shape, "u1", compression="gzip")

    return write


def metaimage(sizes, more=""):
    fields = f"DimSize = {sizes}\nElementType = MET_UCHAR\nCompressedData = True\n{more}"
    return written(f"{fields}ElementDataFile = LOCAL\n".encode() + zlib.compress(bytes(9)))


def nrrd(sizes, kinds):
    return written(f"NRRD0004\ntype: uchar\nsizes: {sizes}\nkinds: {kinds}\nencoding: gzip\n\n...")


def huge_png():
    content = bytearray(cv2.imencode(".png", GREY[0])[1])
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def bag_of_a_huge_png(path):
    message = make("sensor_msgs/CompressedImage", header(0), "png", np.frombuffer(huge_png(), np.uint8))
    with Writer(path, version=9) as writer:
        topic = writer.add_connection("/us", message.__msgtype__, typestore=STORE)
        writer.write(topic, 1, STORE.serialize_cdr(message, message.__msgtype__))


def video(path):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (16, 12), False)
    writer.write(GREY[0])
    writer.release()


def deflated_dicom(path):
    write_dicom(path, GREY, syntax=uid.DeflatedExplicitVRLittleEndian)


INSPECT = "inspect {}"
EXCITE = "tendon excite --tool {} -o out.csv"
STEREO = "stereo left.png right.png -o out.pfm "
OVER = [
    ("TABLE_BYTES", "a.csv", hollow(2 << 30), INSPECT),
    ("TABLE_BYTES", "a.vxp", hollow(2 << 30), INSPECT),
    ("TABLE_BYTES", "a.mat", swollen_matlab, INSPECT),
    ("TABLE_CELLS", "a.csv", written(("1," * 3999 + "1\n") * 3 + "\n" * 70_000), INSPECT),
    ("TABLE_CELLS", "a.h5", hdf5(10**9, 3), INSPECT),
    ("TABLE_COLUMNS", "a.csv", written(("1," * 5000 + "1\n") * 2), INSPECT),
    ("TABLE_COLUMNS", "a.xlsx", workbook("GJI1"), INSPECT),
    ("TABLE_LINE", "a.csv", written("1," * 60_000), INSPECT),
    ("WORKBOOK_BYTES", "a.xlsx", swollen_workbook, INSPECT),
    ("WORKBOOK_CELLS", "a.xlsx", workbook("XFD1048576"), INSPECT),
    ("IMAGE_BYTES", "a.tif", hollow(2 << 30), INSPECT),
    ("IMAGE_PIXELS", "a.png", written(huge_png()), INSPECT),
    ("IMAGE_PIXELS", "bag", bag_of_a_huge_png, INSPECT),
    ("IMAGE_PIXELS", "a.dcm", lambda path: write_dicom(path, GREY, Rows=60_000, Columns=60_000), INSPECT),
    ("IMAGE_PIXELS", "a.mha", metaimage("30000 30000 1"), INSPECT),
    ("IMAGE_PIXELS", "a.nrrd", nrrd("30000 30000 5", "domain domain domain"), INSPECT),
    ("FRAMES", "a.dcm", lambda path: write_dicom(path, GREY, NumberOfFrames=10**9), INSPECT),
    ("FRAMES", "a.mha", metaimage(f"3 3 {10**12}"), INSPECT),
    ("FRAMES", "a.nrrd", nrrd(f"3 3 {10**12}", "domain domain list"), INSPECT),
    ("PIXEL_BYTES", "a.nrrd", nrrd("5000 1000 1000", "list domain domain"), INSPECT),
    ("MESH_BYTES", "a.ply", hollow(1 << 30), "scan simulate {} --center 0,0,0 --radius 20 -o out.csv"),
    ("ROBOT_BYTES", "a.urdf", hollow(8 << 20), EXCITE),
    ("ROBOT_BYTES", "a.xml", hollow(8 << 20), f"scan simulate {REGION} --arm {{}} -o out.csv"),
    ("ROBOT_JOINTS", "a.urdf", written(URDF.replace("</robot>", "<joint/>" * 998 + "</robot>")), EXCITE),
    (
        "NETWORK_BYTES",
        "a.onnx",
        hollow(1 << 30),
        STEREO + "--calibration cameras.json --method structured-light --model {}",
    ),
    ("PLUS_CONFIG_BYTES", "a.xml", hollow(32 << 20), INSPECT),
    ("CAMERAS_BYTES", "a.yml", hollow(1 << 20), STEREO + "--calibration {}"),
    ("RIG_BYTES", "a.toml", hollow(1 << 20), "run {} --headless"),
    ("CALIBRATION_BYTES", "a.json", hollow(256 << 20), "laser plan {}"),
]
# These would take too long to make at their real size, so the limit comes down to meet them.
OVER_A_LOWER_LIMIT = [
    ("IMAGE_PIXELS", "a.avi", video),
    ("RASTER_HEADER_BYTES", "a.mha", metaimage("3 3 1")),
    ("PIXEL_BYTES", "a.dcm", deflated_dicom),
    ("WORKBOOK_CELLS", "a.xlsx", workbook("D4")),
    ("TABLE_CELLS", "a.mat", lambda path: scipy.io.savemat(path, {"x": np.ones((9, 2))})),
    ("TABLE_COLUMNS", "a.h5", hdf5(20, 20)),
    ("BAG_MESSAGES", "bag", write_bag),
    ("BAG_MESSAGES", "bag", lambda path: write_bag(path, StoragePlugin.SQLITE3)),
    ("CHUNK_BYTES", "bag", write_bag),
    ("CHUNK_BYTES", "bag", lambda path: write_bag(path, StoragePlugin.SQLITE3, CompressionMode.MESSAGE)),
]


def ids(cases):
    return [f"{limit} {name}" for limit, name, *_ in cases]


@pytest.mark.parametrize(("limit", "name", "write", "command"), OVER, ids=ids(OVER))
def test_larger_input_is_refused(trocar, tmp_path, limit, name, write, command):
    write(tmp_path / name)
    result = trocar(*(tmp_path / name if word == "{}" else word for word in command.split()))
    assert result.code == 2 and f"at most {LIMITS[limit]}" in result.err and name in result.err
    if (tmp_path / name).is_file():
        (tmp_path / name).unlink()  # Some file systems have no holes.


@pytest.mark.parametrize(("limit", "name", "write"), OVER_A_LOWER_LIMIT, ids=ids(OVER_A_LOWER_LIMIT))
def test_input_over_a_lowered_limit_is_refused(trocar, tmp_path, monkeypatch, limit, name, write):
    write(tmp_path / name)
    assert trocar("inspect", tmp_path / name).code == 0
    monkeypatch.setattr(limits, limit, lowered := LIMITS[limit]._replace(most=10))
    assert f"{lowered.subject} may have at most {lowered}" in trocar("inspect", tmp_path / name).err


def test_a_recordings_chunk_that_is_too_large_is_not_unpacked(monkeypatch):
    recording = Recording(RECORDING)
    monkeypatch.setattr(limits, "CHUNK_BYTES", limits.CHUNK_BYTES._replace(most=10))
    assert not list(recording.entries()) and recording.damaged


def test_a_packed_message_that_hides_its_size_is_not_unpacked_past_the_limit(monkeypatch):
    packed = zstandard.ZstdCompressor(write_content_size=False).compress(bytes(1000))
    assert bag_storage._unpacked(Path("bag"), packed) == bytes(1000)
    monkeypatch.setattr(limits, "CHUNK_BYTES", limits.CHUNK_BYTES._replace(most=10))
    with pytest.raises(zstandard.ZstdError):
        bag_storage._unpacked(Path("bag"), packed)


def huge_npz():
    array, archive = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(array, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("K1.npy", array.getvalue())
    return archive.getvalue()


ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
ALIASES = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 10}]\n" for level in range(12))
PLY = "ply\nformat binary_little_endian 1.0\nelement vertex 9000000000\nproperty float x\nend_header\n0000"


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "text">{ENTITIES}]><a>&e10;</a>', INSPECT),
        ("a.xml", "<a>" * 5000 + "</a>" * 5000, STEREO + "--calibration {}"),
        ("a.yml", "a0: &a0 [1]\n" + ALIASES, STEREO + "--calibration {}"),
        ("a.npz", huge_npz(), STEREO + "--calibration {}"),
        ("a.json", "[" * 200_000, "laser plan {}"),
        ("a.toml", "a = " + "[" * 200_000, "run {} --headless"),
        ("a.ply", PLY, "scan simulate {} --center 0,0,0 --radius 20 -o out.csv"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_small_file_that_nests_or_declares_without_end_is_refused(trocar, tmp_path, name, content, command):
    written(content)(tmp_path / name)
    result = trocar(*(tmp_path / name if word == "{}" else word for word in command.split()))
    assert result.code == 2 and name in result.err


@pytest.mark.parametrize(
    ("command", "option", "bound"),
    [
        (COMMANDS["scan simulate"], "--radius 1e6", "250"),
        (COMMANDS["scan simulate"], "--speed 1e-6", "0.5"),
        (COMMANDS["breathing forecast"], "--horizon 1e6", "10"),
        (COMMANDS["tendon excite"], "--seconds 1e9", "2,?000,?000"),
        (COMMANDS["tendon excite"], "--rate 1e9", "2,?000,?000"),
        ("scan volume run.mcap -o out.mha", "--spacing 1e-6", "0.05"),
        ("light patterns -o patterns", "--projector 99999x99999", "8,?192"),
    ],
    ids=lambda value: value[:18],
)
def test_options_that_size_the_work_are_bounded(trocar, command, option, bound):
    result = trocar(*command.split(), *option.split())
    assert result.code == 2 and re.search(bound, result.err), result.err


@pytest.mark.parametrize(
    ("rows", "columns", "command", "bound"),
    [
        (99, ["time_s", *(f"x{n}" for n in range(97))], "breathing forecast {} --horizon 1", "up to 96"),
        (99, [*"xyz", *(f"c{n}" for n in range(49))], "tendon fit {} --commands c* --tip x,y,z", "48 motors"),
        (100_001, ["exposure_s", "depth_mm"], "laser fit {}", "100000 cuts"),
        (2001, ["u", "v"], f"scan simulate {REGION} --path {{}}", "2000 items"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_tables_that_size_the_work_are_bounded(trocar, tmp_path, rows, columns, command, bound):
    write_table(path := tmp_path / "a.csv", dict.fromkeys(columns, np.linspace(0.1, 5, rows)))
    result = trocar(*(path if word == "{}" else word for word in command.split()), "-o", "out.csv")
    assert result.code == 2 and bound in result.err, result.err


def test_a_search_of_too_many_disparities_is_refused():
    image = np.random.default_rng(0).integers(0, 255, (2200, 3000), dtype=np.uint8)
    with pytest.raises(InputError, match="4 GB of costs"):
        disparity(image, np.roll(image, -9, axis=1), max_disparity=2900)


def test_every_limit_is_tested_and_documented():
    assert {case[0] for case in OVER + OVER_A_LOWER_LIMIT} == set(LIMITS)
    page = (Path(__file__).parents[2] / "docs" / "reference" / "limits.md").read_text(encoding="utf-8")
    for limit in LIMITS.values():
        assert f"| {limit.subject[0].upper()}{limit.subject[1:]} | {limit} |" in page
