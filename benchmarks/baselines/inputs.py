"""Simulated inputs of any size, written into the current folder. Nothing was tuned on them."""

import contextlib
import io
import json
import warnings
from pathlib import Path

import numpy as np
from baselines import scripts
from scipy.spatial.transform import Rotation

from trocar.cli.app import main
from trocar.core.calibration import Calibration
from trocar.formats.images import write_image
from trocar.formats.meshes import write_mesh
from trocar.formats.plus.config import write_transform
from trocar.formats.tables import write_table
from trocar.phantoms import rehearse
from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Examination
from trocar.phantoms.rendering.infrared import Sensor, moving_forearm
from trocar.phantoms.rendering.scenes import unseen_frame
from trocar.phantoms.scan.anatomy import cortex
from trocar.robot import load_chain
from trocar.vision import Projector

SEED = 2027
RESECTION_PARTS = ("scan", "breathing", "tendon", "laser")
XYZ = ["x_mm", "y_mm", "z_mm"]


def trocar(command):
    """Run a command in this process."""
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            main(command.split())
        except SystemExit as end:
            if end.code:
                raise RuntimeError(f"'trocar {command}' failed") from end


def table(name, names, *columns):
    write_table(name, dict(zip(names, np.column_stack(columns).round(6).T, strict=True)))


def nothing(_size):
    pass


def breathing(rows):
    """At 25 Hz. Depth and period wander, and the target lags the belt."""
    random, time_s = np.random.default_rng(SEED), np.arange(rows) / 25
    knots_s = np.arange(0, time_s[-1] + 4, 4)
    depth, rate = (np.interp(time_s, knots_s, random.normal(1, 0.15, len(knots_s))) for _ in range(2))
    belt, breath = (depth * np.sin(0.03 * rate.cumsum() - lag) ** 4 for lag in (0, 0.1))
    target_mm = random.normal(np.outer(breath, [2, -12, 4]), 0.2)
    table("breath.csv", ["time_s", "belt", *XYZ], time_s, random.normal(belt, 0.01), target_mm)
    table("belt.csv", ["time_s", "belt"], time_s + 0.5, random.normal(belt, 0.01))


def cuts(rows):
    random = np.random.default_rng(SEED)
    exposure_s, power_w = random.uniform(1, 6, rows), random.choice([2, 3, 5], rows)
    depth_mm = 0.08 * power_w * exposure_s * random.lognormal(0, 0.1, rows)
    table("cuts.csv", ["exposure_s", "power_w", "depth_mm"], exposure_s, power_w, depth_mm)
    table("settings.csv", ["exposure_s", "power_w"], exposure_s, power_w)


def laser_settings(rows):
    cuts(54)
    trocar("laser fit cuts.csv -o laser.json")
    scripts.laser_fit()
    cuts(rows)


def wanted_map(points):
    """A bowl 1.3 mm deep, with a point each 0.25 mm, and lines to calibrate on."""
    cuts(54)
    trocar("laser fit cuts.csv --set length_mm=5 --set scan_time_ms=100 -o laser.json")
    side = round(points**0.5)
    xy_mm = 0.25 * (np.indices((side, side)).reshape(2, -1).T - (side - 1) / 2)
    table(
        "wanted.csv",
        [*XYZ[:2], "depth_mm"],
        xy_mm,
        1.3 * (1 - (xy_mm**2).sum(axis=1) / xy_mm.max() ** 2).clip(0),
    )


def tendon_log(rows):
    """A dVRK instrument at 10 Hz, with play in its wrist."""
    random, chain, time_s = np.random.default_rng(SEED), load_chain("dvrk-psm"), np.arange(rows) / 10
    motors = 0.5 * np.sin(np.outer(time_s, random.uniform(0.5, 2, 6))) * [1, 1, 60, 1, 1, 1]
    motors[:, 2] += 180
    joints = motors - np.sign(np.gradient(motors, axis=0)) * [0, 0, 0, 0.05, 0.1, 0.1]
    names = [f"cmd_{drive.name}_{'mm' if drive.slides else 'rad'}" for drive in chain.description.drives]
    tips_mm = random.normal(chain.along(joints).tip_to_base[:, :3, 3], 0.2)
    table("log.csv", ["time_s", *names, *(f"tip_{axis}" for axis in XYZ)], time_s, motors, tips_mm)


def tendon_model(rows):
    tendon_log(500)
    trocar("tendon fit log.csv --tool dvrk-psm -o tendon.json")
    with warnings.catch_warnings(action="ignore"):
        scripts.tendon_fit()
    tendon_log(rows)


def tendon_goals(rows):
    """The tips of that log, along which its tool has moved."""
    tendon_log(500)
    trocar("tendon fit log.csv --tool dvrk-psm -o tendon.json")
    table("goals.csv", XYZ, np.resize(scripts.load("log.csv")[:, 7:], (rows, 3)))


def poses(rows):
    """A tool that swivels about its tip, what a camera on it sees, and points before and after a move."""
    random = np.random.default_rng(SEED)
    turns = Rotation.from_rotvec(random.normal(0, 0.4, (rows, 3)))
    places = random.normal(turns.apply([0, 0, -150]), 0.1)
    names = [*XYZ, "qx", "qy", "qz", "qw"]
    table("swivel.csv", names, places, turns.as_quat())
    table("views.csv", names, random.normal(-turns.inv().apply(places) - 20, 0.1), turns.inv().as_quat())
    table("points.csv", XYZ, places)
    table("moved.csv", XYZ, random.normal(turns[0].apply(places) + 7, 0.1))


def stereo_pair(pixels):
    """One rendered scene repeated, so that the disparities stay the same."""
    width = round((pixels * 4 / 3) ** 0.5)
    height, frame = pixels // width, unseen_frame(SEED)
    for name, view in zip(("left", "right"), frame.images, strict=True):
        write_image(f"{name}.png", np.tile(view, (height // 256 + 1, width // 320 + 1, 1))[:height, :width])
    lens = [[300, 0, width / 2], [0, 300, height / 2], [0, 0, 1]]
    cameras = {"K1": lens, "K2": lens, "D1": [0] * 5, "D2": [0] * 5, "R": np.eye(3).tolist()}
    Path("cameras.json").write_text(json.dumps(cameras | {"T_mm": [-5, 0, 0]}))


def captures(pixels):
    for number, pattern in enumerate(Projector(1024, 2048).patterns()):
        for eye, shift in (("left", 0), ("right", 12)):
            write_image(f"{eye}/{number:02}.png", 20 + pattern[: pixels // 1000, shift : shift + 1000] // 2)


def sweep(frames):
    """Frames of 640 x 480, half a millimetre apart."""
    pictures = np.random.default_rng(SEED).integers(1, 255, (frames, 480, 640), np.uint8)
    lines = [f"ObjectType = Image\nNDims = 3\nDimSize = 640 480 {frames}\nElementType = MET_UCHAR"]
    for number in range(frames):
        pose = np.eye(4)
        pose[:3, :3], pose[2, 3] = Rotation.from_euler("z", 0.02 * np.sin(number)).as_matrix(), number / 2
        fields = {"Timestamp": number / 30, "ProbeToReferenceTransformStatus": "OK"}
        fields["ProbeToReferenceTransform"] = " ".join(map(str, pose.ravel()))
        lines += [f"Seq_Frame{number:04}_{name} = {value}" for name, value in fields.items()]
    header = "\n".join([*lines, "ElementDataFile = LOCAL\n"])
    Path("sweep.igs.mha").write_bytes(header.encode() + pictures.tobytes())
    Path("plus.xml").write_text(
        '<PlusConfiguration><CoordinateDefinitions><Transform From="Image" To="Probe" '
        'Matrix="0.2 0 0 0 0 0.2 0 0 0 0 0.2 0 0 0 0 1"/></CoordinateDefinitions>'
        '<VolumeReconstruction OutputSpacing="0.5 0.5 0.5" Interpolation="NEAREST_NEIGHBOR" '
        'CompoundingMode="MEAN"/></PlusConfiguration>'
    )


def mesh(triangles):
    write_mesh("brain.ply", cortex(round((triangles / 2) ** 0.5) + 1))
    placing = np.eye(4)
    placing[:3, 3] = 500, 0, 150
    write_transform("placing.xml", "MeshToBase", placing, 0.0)


def camera(_size):
    placing = np.diag([1.0, -1, -1, 1])
    placing[:3, 3] = 500, 0, 450
    write_transform("camera.xml", "CameraToBase", placing, 0.0)


def scan_run(seconds):
    trocar(f"demo scan --headless --fast --seconds {seconds} --record run.mcap")


def breathing_run(seconds):
    trocar(f"demo breathing --headless --fast --seconds {seconds} --record run.mcap")


def resection_parts(_size):
    parameters = rehearse("resection").calibration.parameters
    for name in RESECTION_PARTS:
        Calibration(**parameters[name]).save(f"{name}.json")
    write_transform("base.xml", "BaseToTracker", np.array(parameters["base_to_tracker"]), 0.4)


def rig(_size):
    breathing(100)
    Path("rig.toml").write_text(
        '[devices.old]\ntype = "file"\npath = "belt.csv"\n\n'
        '[inputs]\nbelt = { device = "old", name = "belt", kind = "signal" }\n'
    )


def _labelled(count, pictures):
    """Ten pictures, played to and fro. A mask's content does not change the time."""
    for number in range(count):
        picture = pictures[abs((number + 9) % 18 - 9)]
        write_image(f"images/{number:04}.png", picture)
        write_image(f"masks/{number:04}.png", (np.atleast_3d(picture)[..., 0] < 20).astype(np.uint8))


def ultrasound(count):
    _labelled(count, [frame.image for frame, _ in Examination(SEED, *UNSEEN_SCANNERS["good"]).frames(10)])


def infrared(count):
    _labelled(count, [frame.left for frame in moving_forearm(SEED, Sensor(), 10)])
