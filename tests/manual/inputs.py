"""Small stand-ins for the files that the manual's commands and programs name."""

import lzma
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import cv2
import numpy as np
import openpyxl
import pydicom
from runtime.toy import wait_for
from scipy.spatial.transform import Rotation
from sweeps import pose, write_config, write_mha
from vision import painted
from wire_phantoms import PHANTOM_TO_REFERENCE, SYMMETRIC, freehand, write_phantom, write_sweep

from trocar.formats.images import write_image
from trocar.formats.marked_points import write_markups
from trocar.formats.meshes import Mesh, write_mesh
from trocar.formats.plus.config import write_transform
from trocar.formats.plus.writer import write_sequence
from trocar.formats.sources import open_source
from trocar.formats.tables import write_table
from trocar.formats.volumes import Volume, write_volume
from trocar.phantoms import rehearse
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.tendon import TendonPhantom, record_calibration
from trocar.robot import load_chain
from trocar.robot.arm import built_in_arm
from trocar.runtime import start_demo
from trocar.vision import Projector
from trocar.vision.inference import WEIGHTS

LEFT, RIGHT = painted.shifted_pair(12, height=200, width=240)
"""A wall 120 mm from the cameras of `cameras.yaml`."""
VESSEL = cv2.circle(np.random.default_rng(0).integers(90, 160, (96, 96), np.uint8), (48, 40), 12, 5, -1)
VARIABLES = {"left": LEFT, "right": RIGHT, "raw_left": LEFT, "raw_right": RIGHT}
VARIABLES |= {"frame": VESSEL, "picture": VESSEL, "time_s": 0.0}
"""What a Python block may use without defining it."""

_LANDMARKS_MM = np.array([[0, 0, 0], [40, 0, 0], [0, 30, 0], [0, 0, 20], [40, 30, 20]], float)
_CAMERA_TO_BASE = pose((500, 0, 320), (np.pi, 0, 0))
_makers = {}


def maker_of(name):
    return next((make for pattern, make in _makers.items() if fnmatchcase(name, pattern)), None)


def makes(*patterns):
    def register(make):
        _makers.update(dict.fromkeys(patterns, make))
        return make

    return register


def calibration(procedure, path):
    """A released one, since fitting takes seconds."""
    stored = Path(__file__).parents[1] / "stored" / "version1" / f"{procedure}.json.xz"
    if stored.exists():
        path.write_bytes(lzma.decompress(stored.read_bytes()))
    else:
        rehearse(procedure).calibration.save(path)


@makes("*.toml")
def _phantom_rig(path):
    """Whatever rig a page has in mind, a test opens no device."""
    path.write_text('procedure = "breathing"\n[devices.phantom]\ntype = "phantom"\n')


@makes("run.mcap", "runs/breathing-*.mcap")
def _run(path, procedure="breathing", seconds=40):
    with start_demo(procedure, record=path, seconds=seconds, scripted=True, paced=False) as session:
        wait_for(lambda: not session.poll() and not session.running, 600)


@makes("runs/RUN.mcap")
def _scan_run(path):
    _run(path, "scan", 5)


@makes("recording.csv", "minute.csv", "later.csv", "markers.csv")
def _breathing(path):
    time_s = np.arange(600) / 10
    breath = (1 + 0.2 * np.sin(0.23 * time_s)) * np.sin(0.75 * time_s) ** 4
    columns = {"time_s": time_s, "belt": 500 + 40 * breath}
    write_table(path, columns | {"x_mm": 2 * breath, "y_mm": -12 * breath, "z_mm": 4 * breath})


@makes("cuts.csv", "new_cuts.csv", "settings.csv")
def _cuts(path):
    random = np.random.default_rng(len(path.name))
    power_w, exposure_s = random.choice([2.0, 3.0, 5.0], 24), random.uniform(1, 6, 24)
    depths = {"depth_mm": 0.08 * power_w * exposure_s * random.normal(1, 0.05, 24)}
    write_table(
        path, {"exposure_s": exposure_s, "power_w": power_w} | (depths if "cuts" in path.name else {})
    )


@makes("log.csv", "another.csv")
def _tendon_log(path):
    random, time_s, chain = np.random.default_rng(0), np.arange(300) / 10, load_chain("dvrk-psm")
    motors = 0.5 * np.sin(np.outer(time_s, random.uniform(0.5, 2, 6))) * [1, 1, 60, 1, 1, 1]
    motors[:, 2] += 180
    tips_mm = chain.along(motors)[0][:, :3, 3] + random.normal(0, 0.1, (300, 3))
    names = [f"cmd_{drive.name}_{'mm' if drive.slides else 'rad'}" for drive in chain.description.drives]
    names += ["tip_x_mm", "tip_y_mm", "tip_z_mm"]
    write_table(path, {"time_s": time_s, **dict(zip(names, np.hstack([motors, tips_mm]).T, strict=True))})


@makes("collected.csv")
def _collected(path):
    log = record_calibration(TendonPhantom(0), 30)
    names = [*(f"cmd_{name}_rad" for name in load_chain("micro-iges-like").names), *log.tip_names]
    columns = dict(zip(names, np.hstack([log.motors, log.tips_mm]).T, strict=True))
    write_table(path, {"time_s": log.time_s, **columns})


@makes("tendon.json")
def _tendon_calibration(path):
    calibration("tendon", path)


@makes("goals.csv")
def _goals(path):
    write_table(path, {"x_mm": [6.0, 0], "y_mm": [0.0, 6], "z_mm": [36.0, 36]})


@makes("log.xlsx")
def _workbook(path):
    book = openpyxl.Workbook()
    for row in (["time_s", "tip_x_mm", "tip_y_mm", "tip_z_mm"], [0, 1, 2, 3], [0.1, 2, 3, 4]):
        book.active.append(row)
    book.save(path)


@makes("left.png", "right.png")
def _view(path):
    write_image(path, LEFT if path.stem == "left" else RIGHT)


@makes("left.mp4", "right.mp4", "both_eyes.mp4")
def _video(path):
    frame = {"left": LEFT, "right": RIGHT}.get(path.stem, np.hstack([LEFT, RIGHT]))
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, frame.shape[1::-1])
    for _ in range(2):
        video.write(frame)
    video.release()


@makes("cameras.yaml", "stereo.yaml")
def _cameras(path):
    lens, none = [[240, 0, 120], [0, 240, 100], [0, 0, 1]], [0] * 5
    path.write_text(f"K1: {lens}\nK2: {lens}\nD1: {none}\nD2: {none}\nR: {np.eye(3).tolist()}\nT: [-6, 0, 0]")


@makes("left", "right")
def _captures(folder):
    shift = 12 * (folder.name == "right")
    for number, pattern in enumerate(Projector(1920, 1080).patterns()):
        write_image(folder / f"{number:02}.png", 20 + pattern[:200, shift : shift + 240] // 5 * 4)


@makes("lab.onnx", "mine.onnx")
def _trained(path):
    shutil.copy(WEIGHTS / ("structured-light.onnx" if path.stem == "lab" else "vein-us.onnx"), path)


@makes("scans", "frames")
def _ultrasound(folder):
    for number in range(2):
        write_image(folder / f"{number}.png", VESSEL)


@makes("mydata")
def _labelled(folder):
    write_image(folder / "images" / "0.png", VESSEL)
    write_image(folder / "masks" / "0.png", (VESSEL < 50).astype(np.uint8))


@makes("cine.dcm")
def _cine(path):
    cine = pydicom.Dataset()
    cine.SOPClassUID, cine.SOPInstanceUID = pydicom.uid.UltrasoundMultiFrameImageStorage, "1.2.3"
    cine.FrameTime = 40
    cine.set_pixel_data(np.stack([VESSEL] * 2), "MONOCHROME2", 8)
    cine.save_as(path, enforce_file_format=True)


@makes("brain.ply")
def _brain(path):
    mesh = cortex()
    write_mesh(path, Mesh(mesh.vertices_mm + np.array([46, -7, 43]), mesh.triangles))


@makes("arm.urdf")
def _arm(path):
    inertia = '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>'
    parts = [
        f'<link name="{number + 1}"><inertial><mass value="2"/>{inertia}</inertial></link>'
        f'<joint name="j{number}" type="revolute"><parent link="{number}"/><child link="{number + 1}"/>'
        f'<origin xyz="0 0 {link.xyz_mm[2] / 1e3}"/><axis xyz="{" ".join(map(str, link.hinge.axis))}"/>'
        '<limit lower="-2.5" upper="2.5" effort="100" velocity="2"/></joint>'
        for number, link in enumerate(built_in_arm().links[:7])
    ]
    path.write_text(f'<robot name="arm"><link name="0"/>{"".join(parts)}</robot>')


@makes("hand.csv", "pattern.csv", "held_pattern.csv")
def _hand_and_pattern(path):
    poses = _turning(12)
    poses[:, :3, 3] = np.random.default_rng(1).normal([500, 0, 150], 40, (12, 3))
    held, lying = np.linalg.inv(_CAMERA_TO_BASE) @ poses, np.linalg.inv(poses)
    poses = {"hand": poses, "held_pattern": held, "pattern": lying}[path.stem]
    numbers = np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()])
    write_table(path, dict(zip(["x_mm", "y_mm", "z_mm", "qx", "qy", "qz", "qw"], numbers.T, strict=True)))


@makes("model.csv", "touched.csv")
def _points(path):
    write_table(path, dict(zip(["x_mm", "y_mm", "z_mm"], _LANDMARKS_MM.T + len(path.name), strict=True)))


@makes("swivel.igs.mha")
def _swivel(path):
    poses = _turning(40)
    poses[:, :3, 3] = -150 * poses[:, :3, 2]
    write_mha(path, None, np.arange(40) / 10, StylusToReference=poses)


@makes("touches.igs.mha")
def _touches(path):
    poses = [pose(point) for point in _LANDMARKS_MM.repeat(20, axis=0)]
    write_mha(path, None, np.arange(len(poses)) / 10, StylusTipToReference=poses)


@makes("tips.csv")
def _needle_tips(path):
    columns, rows = np.random.default_rng(0).uniform(10, 90, (2, 8))
    write_table(
        path, {"column_px": columns, "row_px": rows, "across_mm": columns / 10 - 5, "depth_mm": rows / 10}
    )


@makes("camera-to-probe.xml")
def _camera_to_probe(path):
    write_transform(path, "CameraToProbe", pose((0, -30, -140)), 0.0)


@makes("head.json", "probe.json")
def _head(path):
    calibration("vein", path)


@makes("plus.xml")
def _plus_configuration(path):
    marks = "".join(f'<Landmark Position="{x} {y} {z}"/>' for x, y, z in _LANDMARKS_MM)
    phantom = f"<PhantomDefinition><Geometry><Landmarks>{marks}</Landmarks></Geometry></PhantomDefinition>"
    write_config(path)
    path.write_text(path.read_text().replace("</PlusConfiguration>", phantom + "</PlusConfiguration>"))


@makes("sweep.igs.mha", "video.igs.mha", "tracker.igs.mha")
def _water_tank(path):
    time_s = np.arange(150) / 10
    heights_mm = 6 * np.sin(time_s + 0.1 * time_s**2) + 4 * np.sin(0.9 * time_s)
    floor = 200 * np.exp(-(((np.arange(64)[:, None] - 32 + 2 * heights_mm[:, None, None]) / 3) ** 2))
    frames = None if "tracker" in path.name else floor.repeat(48, axis=2).astype(np.uint8)
    poses = {
        "ProbeToTracker": [pose((0, 0, height)) for height in heights_mm],
        "ReferenceToTracker": [pose()] * 150,
    }
    write_mha(path, frames, time_s, **({} if "video" in path.name else poses))


@makes("sweep.igs.nrrd")
def _as_nrrd(path):
    _water_tank(source := path.with_suffix(".mha"))
    write_sequence(path, open_source(source))


def _turning(count):
    return np.array([pose(turn_rad=turn) for turn in np.random.default_rng(0).normal(0, 0.4, (count, 3))])


@makes("wires.igs.mha", "wires-again.igs.mha")
def _wire_sweep(path):
    write_sweep(path, SYMMETRIC, lambda time_s: freehand(time_s + len(path.name)), lag_s=0.05, frames=50)


@makes("fcal.xml")
def _wire_phantom(path):
    write_phantom(path, SYMMETRIC)


@makes("registered.xml")
def _wire_phantom_registration(path):
    write_transform(path, "PhantomToReference", PHANTOM_TO_REFERENCE, 0.0)


@makes("liver", "liver.igs.mha")
def _breathing_liver(path):
    from liver_scene import LiverScene

    scene = LiverScene(0)
    frames = np.array([scene.view(number / 6)[0] for number in range(6)])
    if path.suffix:
        write_mha(path, frames, ProbeToTracker=[pose()] * len(frames))
        return
    for number, frame in enumerate(frames):
        write_image(path / f"{number}.png", frame)


@makes("liver.png")
def _liver_picture(path):
    echoes = np.random.default_rng(0).integers(90, 160, (200, 320), np.uint8)
    write_image(path, cv2.blur(cv2.ellipse(echoes, (160, 100), (38, 28), 0, 0, 360, 50, -1), (3, 3)))


@makes("liver.mha")
def _liver_volume(path):
    from_centre_mm = np.linalg.norm(np.indices((40, 40, 40)) - 20, axis=0)
    echoes = np.random.default_rng(0).integers(90, 160, from_centre_mm.shape, np.uint8)
    write_volume(path, Volume(np.where(from_centre_mm < 8, echoes // 3, echoes), np.eye(4)))


@makes("lesion.mrk.json")
def _lesion_centre(path):
    write_markups(path, [[20, 20, 20]], ["centre"])
