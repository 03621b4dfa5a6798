"""Every command, with a small and a large input and its peer, for the benchmarks that run them all."""

import contextlib
import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from baselines import inputs, picture_inputs, picture_scripts, recorded_inputs, recorded_scripts, scripts


class Case(NamedTuple):
    name: str
    command: str
    """`{}` is the size, and `{middle}` half the side of a square of that size."""
    write: Callable[[int], None]
    sizes: tuple[int, ...]
    unit: str
    peer: Callable[[], None] | None = None
    library: str = ""

    def folder(self, scratch, size):
        """Where its inputs of this size are. Cases with the same inputs share them."""
        folder = Path(scratch, f"{self.write.__name__}-{size}")
        if not folder.exists():
            folder.mkdir()
            with contextlib.chdir(folder):
                self.write(size)
        return folder

    def arguments(self, size):
        """Some commands refuse an output that exists, so each run has a new one."""
        return self.command.format(size, middle=round(size**0.5 / 2)).replace(
            "OUT", f"out/{secrets.token_hex(8)}"
        )


TROCAR = Path(sys.executable).with_name("trocar")

BREATHING = inputs.breathing, (3_000, 90_000), "rows"
CUTS = inputs.cuts, (60, 20_000), "cuts"
TENDON = inputs.tendon_model, (1_000, 50_000), "rows"
POSES = inputs.poses, (30, 20_000), "rows"
PAIR = inputs.stereo_pair, (307_200, 3_145_728), "pixels"
SWEEP = inputs.sweep, (20, 300), "frames"
MESH = inputs.mesh, (7_200, 200_000), "triangles"
ULTRASOUND = inputs.ultrasound, (1, 200), "frames"
RUN = inputs.breathing_run, (10, 300), "s"
ONCE = inputs.nothing, (1,), "run"

_MATCH = "stereo left.png right.png --max-disparity 63"
_REGION = "brain.ply --center 0,0,0 --radius 12"
_ARM = "--arm trocar-7 --probe-face 15,12 --probe-tip 0,0,150 --probe-mass 0.15"
_PARTS = "--base-to-tracker base.xml " + " ".join(f"--{name} {name}.json" for name in inputs.RESECTION_PARTS)
_COLUMNS = "breath.csv --surrogate belt --target x_mm,y_mm,z_mm"

# Left out: studies, training and `tendon collect` take minutes by design, and `view`, `laser measure` and
# `laser trial` wait for a person.
# fmt: off
CASES = [
    Case("inspect table", "inspect breath.csv", *BREATHING, scripts.inspect_table, "Polars"),
    Case("inspect sweep", "inspect sweep.igs.mha", *SWEEP, scripts.inspect_sweep, "SimpleITK"),
    Case("export a sweep", "export sweep.igs.mha -o OUT.igs.nrrd",
         *SWEEP, recorded_scripts.export_sweep, "SimpleITK"),
    Case("export a recording", "export run.mcap -o OUT.csv",
         *RUN, recorded_scripts.export_run, "mcap and Polars"),
    Case("export a ROS 1 bag", "export poses.bag -o OUT.csv",
         recorded_inputs.ros1_bag, (1_000, 100_000), "poses", recorded_scripts.export_ros1, "rosbags"),
    Case("export a ROS 2 bag", "export poses -o OUT.csv",
         recorded_inputs.ros2_bag, (1_000, 100_000), "poses", recorded_scripts.export_ros2, "rosbags"),
    Case("sync", "sync breath.csv belt.csv --columns-a belt", *BREATHING, scripts.sync, "SciPy"),
    Case("calibrate pivot", "calibrate pivot swivel.csv", *POSES, scripts.pivot, "SciPy"),
    Case("calibrate landmarks", "calibrate landmarks points.csv moved.csv",
         *POSES, scripts.landmarks, "SciPy"),
    Case("calibrate hand-eye", "calibrate hand-eye swivel.csv views.csv",
         inputs.poses, (30, 1_000), "rows", scripts.hand_eye, "OpenCV"),
    Case("calibrate probe", "calibrate probe wires.igs.mha --config fcal.xml -o OUT.json",
         picture_inputs.wires, (50, 500), "frames", picture_scripts.probe, "SimpleITK and OpenCV"),
    Case("outline a picture", "outline liver.png --at {middle},{middle} -o OUT.png",
         picture_inputs.liver_picture, (102_400, 1_048_576), "pixels",
         picture_scripts.outline_picture, "OpenCV GrabCut"),
    Case("outline a volume", "outline liver.mha --at 0,0,0 -o OUT.seg.nrrd",
         picture_inputs.liver_volume, (1_000_000, 27_000_000), "voxels",
         picture_scripts.outline_volume, "SimpleITK"),
    Case("breathing follow", "breathing follow liver.igs.mha --at 240,240 -o OUT.csv",
         picture_inputs.breathing_liver, (30, 1_000), "frames", picture_scripts.follow, "an OpenCV template"),
    Case("breathing fit", f"breathing fit {_COLUMNS} -o OUT.json",
         *BREATHING, scripts.breathing_fit, "scikit-learn"),
    Case("breathing track", f"breathing track {_COLUMNS} -o OUT.csv",
         *BREATHING, scripts.breathing_track, "padasip"),
    Case("breathing forecast", "breathing forecast belt.csv --horizon 0.4 -o OUT.csv",
         *BREATHING, scripts.breathing_forecast, "padasip"),
    Case("laser fit", "laser fit cuts.csv -o OUT.json", *CUTS, scripts.laser_fit, "gmr"),
    Case("laser update", "laser update laser.json cuts.csv -o OUT.json",
         inputs.laser_settings, (60, 20_000), "cuts", scripts.laser_fit, "gmr"),
    Case("laser predict", "laser predict laser.json settings.csv -o OUT.csv",
         inputs.laser_settings, (60, 300_000), "rows", scripts.laser_predict, "gmr"),
    Case("laser plan", "laser plan laser.json --depth 0.8 --set power_w=3",
         inputs.laser_settings, (60,), "cuts", scripts.laser_plan, "gmr"),
    Case("laser plan --map", "laser plan laser.json --map wanted.csv --set power_w=3 -o OUT.csv",
         inputs.wanted_map, (1_000, 16_000), "points", scripts.laser_map, "SciPy"),
    Case("laser builtin", "laser builtin fichera-chicken -o OUT.json", *ONCE),
    Case("tendon fit", "tendon fit log.csv --tool dvrk-psm -o OUT.json",
         inputs.tendon_log, (1_000, 10_000), "rows", scripts.tendon_fit, "scikit-learn"),
    Case("tendon predict", "tendon predict tendon.json log.csv -o OUT.csv",
         *TENDON, scripts.tendon_predict, "scikit-learn"),
    Case("tendon predict --adapt", "tendon predict tendon.json log.csv --adapt -o OUT.csv",
         *TENDON, scripts.tendon_adapt, "scikit-learn and padasip"),
    Case("tendon solve", "tendon solve tendon.json goals.csv -o OUT.csv",
         inputs.tendon_goals, (20, 300), "goals", scripts.tendon_solve, "SciPy"),
    Case("tendon excite", "tendon excite --tool dvrk-psm --seconds {} -o OUT.csv",
         inputs.nothing, (120, 3_000), "s"),
    Case("stereo", f"{_MATCH} -o OUT.pfm", *PAIR, scripts.stereo, "OpenCV SGBM"),
    Case("stereo surface", f"{_MATCH} --calibration cameras.json -o OUT.ply",
         *PAIR, scripts.stereo_surface, "OpenCV SGBM and trimesh"),
    Case("stereo learned", f"{_MATCH} --method structured-light -o OUT.pfm",
         *PAIR, scripts.stereo, "OpenCV SGBM"),
    Case("light patterns", "light patterns -o OUT", *ONCE),
    Case("light decode", "light decode left right --projector 1024x2048 -o OUT",
         inputs.captures, (100_000, 1_000_000), "pixels"),
    Case("scan fit", f"scan fit {_REGION} --mesh-to-base placing.xml {_ARM} -o OUT.json", *MESH),
    Case("scan fit, a camera", f"scan fit --camera-to-base camera.xml --cloud --radius 25 {_ARM} -o OUT.json",
         inputs.camera, (1,), "run"),
    Case("scan simulate", f"scan simulate {_REGION} -o OUT.csv", *MESH),
    Case("scan reconstruct", "scan reconstruct sweep.igs.mha --config plus.xml -o OUT.mha",
         *SWEEP, scripts.reconstruct, "SimpleITK and NumPy"),
    Case("scan volume", "scan volume run.mcap -o OUT.mha", inputs.scan_run, (8,), "s"),
    Case("vein segment us", "vein segment images --modality us --sequence -o OUT",
         *ULTRASOUND, scripts.segment, "MONAI"),
    Case("vein segment nir", "vein segment images --modality nir -o OUT",
         inputs.infrared, (1, 100), "frames", scripts.segment, "MONAI"),
    Case("vein evaluate", "vein evaluate . --modality us", *ULTRASOUND),
    Case("vein fit", "vein fit images/0000.png --spacing 0.1 -o OUT.json", inputs.ultrasound, (1,), "frames"),
    Case("resection fit", f"resection fit {_PARTS} --beam-radius 0.75 --beam-focus 9 -o OUT.json",
         inputs.resection_parts, (1,), "run"),
    Case("demo", "demo breathing --headless --fast --seconds {}", inputs.nothing, (1, 100), "s"),
    Case("replay", "replay run.mcap --check", *RUN),
    Case("report", "report run.mcap -o OUT.html", *RUN, recorded_scripts.report, "mcap and Matplotlib"),
    Case("phantom", "phantom breathing --seconds 0.01 -o OUT", *ONCE),
    Case("run", "run rig.toml --headless --seconds 0.01 --no-record", inputs.rig, (1,), "run"),
]
# fmt: on


def chosen():
    """The cases whose names hold one of the program's arguments, or all."""
    cases = [case for case in CASES if any(word in case.name for word in sys.argv[1:] or [""])]
    if not cases:
        sys.exit(f"No such case. They are: {', '.join(case.name for case in CASES)}")
    return cases


def run(arguments, folder, **settings):
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, env=os.environ | settings)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{done.stderr}")
