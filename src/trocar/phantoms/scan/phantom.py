"""Arm, tissue and scanner as one device, with noise, a tick of delay, and faults."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats, kernel
from trocar.core.device import Commands
from trocar.core.errors import unknown_name
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.core.units import GRAVITY_M_S2
from trocar.phantoms.scan.drivers import Driver
from trocar.phantoms.scan.robot import STEP_S, JointedArm
from trocar.phantoms.scan.sonography import Sonograph
from trocar.phantoms.scan.tissue import Tissue
from trocar.procedures.scan.site import Site

FORCE_NOISE_N, FORCE_BIAS_N, ENCODER_NOISE_RAD = 0.02, 0.1, 2e-6
DRIFT_N_S, _DRIFT_S = 0.05, 12.0
_FRAME_STEPS, _OUTAGE_S = 25, 3.0
_CAMERA_POINTS, _CAMERA_NOISE_MM = 84, 0.1
_HAND_MM_S, _HAND_N_MM, _HAND_SLACK_MM = 12.0, 1.0, 7.0


class _Move(NamedTuple):
    size_mm: float
    rise_s: float
    back_after_s: float


_MOVES = {
    "cough": _Move(size_mm=9.0, rise_s=0.15, back_after_s=0.3),
    "drop": _Move(size_mm=-30.0, rise_s=0.15, back_after_s=6.0),
    "shift": _Move(size_mm=-3.0, rise_s=3.0, back_after_s=math.inf),
}
_LASTING = {"bone", "shift", "drift"}


class ScanPhantom:
    faults: Mapping[str, str] = MappingProxyType(
        {
            "bone": "Bone ahead",
            "drop": "Tissue falls away",
            "cough": "Cough",
            "shift": "Brain shift",
            "silence": "Force sensor falls silent",
            "freeze": "Force sensor freezes",
            "bias": "Force sensor jumps",
            "drift": "Drift",
            "encoders": "Encoders freeze",
        }
    )
    controls: Mapping[str, str] = MappingProxyType(
        {"hand": "Hand on the probe", "camera": "Recover the surface"}
    )

    def __init__(
        self,
        site: Site,
        robot: JointedArm,
        tissue: Tissue,
        tissue_to_base: Floats,
        sonograph: Sonograph | None,
        rng: np.random.Generator,
    ) -> None:
        self.robot, self.tissue, self._sonograph, self._rng = robot, tissue, sonograph, rng
        self.takes_poses = False
        self.driver: Driver | None = None
        """With one, the arm takes joint positions."""
        self._weight_n = site.probe.mass_kg * GRAVITY_M_S2
        self.adds_gravity = self.repeats_commands = False
        """As the drivers of Franka and UR do, and as ros2_control's forward controllers do."""
        self.raised_mm = 0.0
        """How much higher the patient lies than when the surface was recovered."""
        self._tissue_to_base, self._base_to_tissue = tissue_to_base, np.linalg.inv(tissue_to_base)
        self.tissue_to_mesh = np.linalg.inv(site.mesh_to_base) @ tissue_to_base
        self._probe_to_flange = site.probe.to_flange
        self._flange_to_probe = np.linalg.inv(self._probe_to_flange)
        self._began_s = dict.fromkeys(self.faults, -math.inf)
        self._moves: list[str] = []
        self.injected: set[str] = set()
        self._unhardened_n_mm, self._unshifted_s = tissue.stiffness_n_mm, math.inf
        self._bias_n = FORCE_BIAS_N * rng.standard_normal(3)
        self._steps, self._risen_mm = 0, 0.0
        self._written: Any = None
        self._delayed: Any = None
        self._hand_goal_mm: Floats | None = None
        self._hand_mm: Floats | None = None
        self._looking = False
        self._summed = np.zeros(6)
        self._sent: dict[str, Floats] = {}
        self._probe_to_tissue = self._base_to_tissue @ robot.probe_to_base
        self._force_n, self._tips_mm = np.zeros(3), np.tile(robot.probe_to_base[:3, 3], (2, 1))

    def read(self, now: float) -> Sequence[Sample]:
        samples: list[Sample] = []
        while (time_s := self._steps * STEP_S) <= now + 1e-9:
            self._step(time_s, samples)
            self._steps += 1
        return samples

    def write(self, now: float, commands: Commands) -> None:
        command = commands.get("servo" if self.driver else "target" if self.takes_poses else "torques")
        if command is not None or not self.repeats_commands:
            self._written = command

    def close(self) -> None:
        """Nothing is held open."""

    def inject(self, now: float, fault: str) -> None:
        if fault not in self.faults:
            raise unknown_name("fault", fault, self.faults)
        self._began_s[fault] = now
        self._moves = [name for name in _MOVES if self._began_s[name] > -math.inf]
        if fault == "shift":
            self._unshifted_s = math.inf
        elif fault == "bone":
            if fault not in self.injected:
                self._unhardened_n_mm = self.tissue.stiffness_n_mm.copy()
            self.tissue.harden(self._probe_to_tissue[:3, 3], 11.0, 20.0)
        self.injected |= {fault} & _LASTING

    def take_back(self, now: float, fault: str) -> None:
        if fault not in self.injected:
            return
        self.injected.remove(fault)
        if fault == "bone":
            self.tissue.stiffness_n_mm[:] = self._unhardened_n_mm
        elif fault == "shift":
            self._unshifted_s = now
        else:
            self._began_s[fault] = -math.inf

    def operate(self, now: float, control: str, value: Any) -> None:
        """`hand` takes the point in the base's frame to which a hand leads the probe, or None to let go."""
        if control not in self.controls:
            raise unknown_name("control", control, self.controls)
        if control == "camera":
            self._looking = bool(value)
        else:
            self._hand_goal_mm = None if value is None else np.array(value, float).reshape(3)

    def truth(self) -> Mapping[str, Reading]:
        """In the mesh's frame, which breathes with the tissue."""
        pose = self.tissue_to_mesh @ self._probe_to_tissue
        return {
            "force_n": float(self.tissue.force_n @ self._probe_to_tissue[:3, 2]),
            "tip_mm": pose[:3, 3],
            "axis": pose[:3, 2],
            "normal": self.tissue_to_mesh[:3, :3] @ self.tissue.normal,
            "risen_mm": self._risen_mm,
            "stiffness_n_mm": self.tissue.felt_n_mm,
        }

    def _step(self, time_s: float, samples: list[Sample]) -> None:
        robot, hand_n = self.robot, self._hand_force()
        command, self._delayed = self._delayed, self._written
        if driver := self.driver:
            robot.servo(*driver.reference(self._steps, command), self._force_n + hand_n)
        elif command is None:
            robot.hold()
        elif self.takes_poses:
            robot.follow(command @ self._probe_to_flange)
        else:
            robot.drive(command + robot.weight_nm() if self.adds_gravity else command, self._force_n + hand_n)
        self._risen_mm = (
            self.raised_mm
            + self.tissue.breathing.at(time_s)
            + sum(self._moved_mm(name, time_s) for name in self._moves)
        )
        self._probe_to_tissue = self._base_to_tissue @ robot.probe_to_base
        self._probe_to_tissue[:3, 3] -= self._risen_mm * self.tissue.rising
        self.tissue.press(self._probe_to_tissue, STEP_S)
        self._force_n = self._tissue_to_base[:3, :3] @ self.tissue.force_n

        # On an arm that takes positions the handle is below the sensor, or the arm could not feel the hand.
        felt_n, wrench = self._force_n + hand_n if self._is_stiff else self._force_n, self._summed
        _sense(robot.probe_to_base, self._probe_to_flange, self._tips_mm, felt_n, robot.probe_kg, wrench)
        cycle_steps = driver.cycle_steps if driver else 1
        if self._steps % cycle_steps == 0:  # A sensor gives its cycle's mean, or vibration would alias.
            self._report(time_s, wrench / min(cycle_steps, self._steps + 1), samples)
            wrench[:] = 0.0
        if self._sonograph and self._steps % _FRAME_STEPS == 0:
            samples.append(
                Sample("image", time_s, self._sonograph.frame(self._probe_to_tissue, self.tissue.strips))
            )
        if self._looking:
            self._looking = False
            samples.append(Sample("points", time_s, self._view().ravel()))

    @property
    def _is_stiff(self) -> bool:
        return self.takes_poses or self.driver is not None

    def _report(self, time_s: float, wrench: Floats, samples: list[Sample]) -> None:
        robot, driver = self.robot, self.driver
        noise = self._rng.standard_normal(6 + len(robot.positions))
        wrench += (driver.kind.force_noise_n if driver else FORCE_NOISE_N) * noise[:6]
        wrench[:3] += self._bias_n + driver.drift_n(time_s) if driver else self._bias_n
        if driver and not driver.kind.wrench_has_weight:  # It knows only the payload that was entered.
            wrench[:3] += self._weight_n * (self._probe_to_flange[:3, :3] @ robot.probe_to_base[2, :3])
        wrench[2] += 3.0 * self._lasts("bias", time_s)
        if (drifted_s := time_s - self._began_s["drift"]) < math.inf:
            wrench[2] += DRIFT_N_S * min(drifted_s, _DRIFT_S)
        if not self._lasts("silence", time_s):
            samples.append(self._sample("wrench", time_s, wrench, "freeze"))
        if self.takes_poses:
            samples.append(
                self._sample("pose", time_s, robot.probe_to_base @ self._flange_to_probe, "encoders")
            )
        joints_rad = robot.positions + ENCODER_NOISE_RAD * noise[6:]
        samples.append(self._sample("joints", time_s, joints_rad, "encoders"))

    def _sample(self, stream: str, time_s: float, value: Floats, freezing: str) -> Sample:
        if not self._lasts(freezing, time_s) or stream not in self._sent:
            self._sent[stream] = value
        return Sample(stream, time_s, self._sent[stream])

    def _lasts(self, fault: str, time_s: float) -> bool:
        return time_s - self._began_s[fault] < _OUTAGE_S

    def _moved_mm(self, name: str, time_s: float) -> float:
        (size_mm, rise_s, back_s), since_s = _MOVES[name], time_s - self._began_s[name]
        share = min(max(min(since_s / rise_s, 1 + (back_s - since_s) / (4 * rise_s)), 0.0), 1.0)
        if name == "shift":
            share = max(min(share, 1 - (time_s - self._unshifted_s) / rise_s), 0.0)
        return size_mm * math.sin(math.pi / 2 * share) ** 2

    def _hand_force(self) -> Floats | float:
        """A hand moves at its own pace, and pulls the probe after it across the probe's axis."""
        if self._hand_goal_mm is None:
            self._hand_mm = None
            return 0.0
        axis, tip_mm = self.robot.probe_to_base[:3, 2:].T
        hand_mm = tip_mm if self._hand_mm is None else self._hand_mm
        gap_mm = self._hand_goal_mm - hand_mm
        ahead_mm = (
            hand_mm - tip_mm + gap_mm * STEP_S * min(10.0, _HAND_MM_S / (np.linalg.norm(gap_mm) + 1e-9))
        )
        ahead_mm -= (ahead_mm @ axis) * axis
        ahead_mm /= max(1.0, np.linalg.norm(ahead_mm) / _HAND_SLACK_MM)
        self._hand_mm = tip_mm + ahead_mm
        return np.asarray(ahead_mm * (_HAND_N_MM / 8 if self._is_stiff else _HAND_N_MM))

    def _view(self) -> Floats:
        """Points of the tissue as it lies now, as a stereo camera would give them."""
        points_mm = self.tissue.samples.points_mm[self.tissue.samples.normals[:, 2] > 0.3]
        seen_mm = self._rng.choice(points_mm, _CAMERA_POINTS) + self._risen_mm * self.tissue.rising
        return frames.apply(
            self._tissue_to_base, seen_mm + self._rng.normal(0, _CAMERA_NOISE_MM, seen_mm.shape)
        )


@kernel()
def _sense(
    probe: Floats, probe_to_flange: Floats, tips_mm: Floats, contact_n: Floats, mass_kg: float, wrench: Floats
) -> None:
    """Add what the flange feels: the contact at the tip, and the probe's weight and inertia halfway."""
    contact, own = np.zeros(3), np.zeros(3)
    for axis in range(3):
        acceleration = (probe[axis, 3] - 2 * tips_mm[0, axis] + tips_mm[1, axis]) / 1e3 / STEP_S**2
        tips_mm[1, axis], tips_mm[0, axis] = tips_mm[0, axis], probe[axis, 3]
        for row in range(3):
            turned = probe_to_flange[row, row] * probe[axis, row]
            contact[row] += turned * contact_n[axis]
            own[row] -= turned * mass_kg * (acceleration + GRAVITY_M_S2 * (axis == 2))
    for row in range(3):
        i, j = (row + 1) % 3, (row + 2) % 3
        wrench[row] += contact[row] + own[row]
        wrench[3 + row] += probe_to_flange[i, 3] * (contact[j] + own[j] / 2)
        wrench[3 + row] -= probe_to_flange[j, 3] * (contact[i] + own[i] / 2)
