"""A scan with no mesh prepared. It holds an ordinary scan, which it makes anew for each clicked region."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.interface import ActionSpec, Form, Interface, ReadingSpec
from trocar.core.ports import Input
from trocar.core.samples import Kind
from trocar.core.states import State
from trocar.geometry.surface.patch import Patch
from trocar.geometry.surface.surface import Surface, square_of
from trocar.procedures.scan import guide
from trocar.procedures.scan.camera_site import CameraSite, Radius
from trocar.procedures.scan.following import FollowingGuide
from trocar.procedures.scan.interface import INTERFACE
from trocar.procedures.scan.landmarks import Finding
from trocar.procedures.scan.perception import Recovered, SurfacePerception, on_patch
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Site, calibrate
from trocar.procedures.scan.viewing import camera_inputs

NO_REGION = Alarm(
    Severity.PAUSE, "no-region", "No region is chosen", "Click its middle in the camera's picture"
)
RECOVERING = Alarm(Severity.PAUSE, "recovering", "The surface is being recovered", "Wait for the plan")
BUSY = Alarm(
    Severity.WARNING,
    "region-ignored",
    "No region is chosen while the arm may move",
    "Pause, then click again",
)
_FORCES = {"force_n", "set_force_n", "max_force_n", "warning_force_n", "stop_force_n"}
_WITHOUT_SURFACE = {"phase", "mode", "arm_mm", *_FORCES}
_Share = Annotated[float, Field(ge=0, le=1)]


class _Prepared(NamedTuple):
    answer: Recovered
    scan: FollowingGuide | None
    path_shares: Floats


class CameraGuide:
    interface = Interface(
        readings={
            **INTERFACE.readings,
            "radius_mm": ReadingSpec(Form.NUMBER, "The radius that was last asked for", "mm"),
            "asked": ReadingSpec(Form.ARRAY, "A click that waits: its number and value, and the probe's y"),
            "path_shares": ReadingSpec(Form.ARRAY, "The plan, as shares of the picture's width and height"),
            "shift_mm": ReadingSpec(Form.ARRAY, "How far the surface has followed the tissue", "mm"),
            "withdrawn_from_s": ReadingSpec(Form.NUMBER, "Frames since then stay out of the volume", "s"),
        },
        actions={
            **INTERFACE.actions,
            "region": ActionSpec(
                "Scan around these shares of the picture's width and height, to this radius in mm",
                tuple[_Share, _Share, Radius],
            ),
        },
        products=INTERFACE.products,
    )

    def __init__(self, site: CameraSite, settings: Settings) -> None:
        self._site, self._settings = site, settings
        self._parked = _parked(site, settings)
        self._scan: FollowingGuide | None = None
        self._shown: dict[str, Reading] = {"radius_mm": site.radius_mm}
        self._clicks = self._region = 0
        self._is_idle, self._mode = True, settings.mode
        self._force_n: Reading = settings.force_n
        self._prepared: dict[str, _Prepared] = {}
        self._refusal = Lingering()
        self.tick_s, self.outputs = self._parked.tick_s, self._parked.outputs
        self.inputs = [
            *(port for port in self._parked.inputs if port.name != "points"),
            *camera_inputs(site),
            Input(name="picture", kind=Kind.IMAGE, required=False, perceived=True),
            Input(name="surface", kind=Kind.TEXT, required=False, perceived=True),
            Input(name="shift", kind=Kind.SIGNAL, size=4, required=False, perceived=True),
        ]

    def perception(self) -> SurfacePerception:
        def prepare(text: str) -> None:
            self._prepared[text] = self._prepare(text)

        return SurfacePerception(self._site, self._settings, prepare)

    def step(self, now: float, inputs: Inputs) -> Decision:
        actions = [action for action in inputs.actions if action.name != "region"]
        for action in inputs.actions:
            if action.name == "region":
                self._ask(now, action.value, inputs.state)
            elif action.name == "mode":
                self._mode = action.value
        once: dict[str, Reading] = {}
        for sample in inputs.new.get("surface", ()):
            had_region = self._scan is not None
            if sample.value and self._adopt(now, str(sample.value), sample.time_s):
                actions = [Action("force", self._force_n), *actions, Action("mode", self._mode)]
                once = {"tissue": Finding.SHIFTED.value} if had_region else {}  # That starts a new volume.
        for sample in inputs.new.get("shift", ()):
            if self._scan and sample.value[0] == self._region:
                self._scan.see(sample.time_s, np.asarray(sample.value[1:]))
        inputs = inputs._replace(actions=actions)
        if self._scan:
            decision = self._scan.step(now, inputs)
        else:
            parked = self._parked.step(now, inputs._replace(state=State.DISABLED))
            readings = {name: value for name, value in parked.readings.items() if name in _WITHOUT_SURFACE}
            decision = Decision(
                readings, alarms=[each for each in parked.alarms if each.code == "bad-action"]
            )
        self._is_idle, self._force_n = decision.readings["phase"] == "idle", decision.readings["set_force_n"]
        waits = [RECOVERING] if "asked" in self._shown else [] if self._scan else [NO_REGION]
        return decision._replace(
            readings={**decision.readings, **self._shown, **once},
            alarms=[*waits, *decision.alarms, *self._refusal.at(now)],
        )

    def _ask(self, now: float, click: tuple[float, float, float], state: State) -> None:
        if state is State.ENABLED or not self._is_idle:
            self._refusal.show(now, BUSY)
        else:
            self._clicks += 1
            self._refusal.clear()
            facing = (self._scan or self._parked).facing
            self._shown |= {"asked": np.array([self._clicks, *click, *facing]), "radius_mm": click[2]}

    def _adopt(self, now: float, text: str, seen_s: float) -> bool:
        # A replay runs no perception and is in no hurry, so it prepares the same scan here.
        answer, scan, path_shares = (
            self._prepared.pop(text) if text in self._prepared else self._prepare(text)
        )
        if answer.number == self._clicks:
            self._shown.pop("asked", None)
        if answer.refusal:
            cause, remedy = answer.refusal
            self._refusal.show(now, Alarm(Severity.WARNING, "region-refused", f"No plan: {cause}", remedy))
        elif scan:
            scan.see(seen_s, np.zeros(3))
            self._scan, self._region, self._shown["path_shares"] = scan, answer.number, path_shares
        return scan is not None

    def _prepare(self, text: str) -> _Prepared:
        """It depends on nothing but the text and the settings."""
        answer, scan = Recovered.model_validate_json(text), None
        if site := answer.site:
            settings = on_patch(self._settings, site.surface(), answer.heading_deg)
            scan = FollowingGuide(site, settings, np.array(answer.obstacles_mm))
        return _Prepared(answer, scan, np.array(answer.path_shares, np.float32))


def _parked(site: CameraSite, settings: Settings) -> FollowingGuide:
    """A scan of a plane out of reach, which is never enabled. It has the ports, and reads the arm."""
    controls_mm = np.dstack([square_of(np.linspace(-20, 20, 5)), np.full((5, 5), -1e4)])
    patch = Patch(Surface(controls_mm, 10.0, np.ones((20, 20), bool)), np.zeros(3), 0.0, 0.0, 0.0)
    unplanned = {"pattern": "raster", "path_uv_mm": [], "keep_out_uv_mm": [], "keep_out_balls_mm": []}
    calibration = calibrate(patch, np.eye(4), site.arm, site.probe)
    settings = settings.model_copy(update=unplanned)
    guide.build(calibration, settings)  # This runs every kernel once.
    return FollowingGuide(calibration.parameters_as(Site), settings, np.empty((0, 4)))


def build(calibration: Calibration, settings: Settings) -> CameraGuide:
    return CameraGuide(calibration.parameters_as(CameraSite), settings)
