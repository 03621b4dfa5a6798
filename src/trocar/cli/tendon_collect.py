"""Running `trocar tendon collect`: the devices and limits of a rig, with a plan for its calibration."""

import shlex
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trocar.cli.app import printable
from trocar.cli.run import require_operator
from trocar.cli.watch import watch
from trocar.core.errors import InputError, TrocarError
from trocar.core.states import State
from trocar.core.validation import validated
from trocar.formats.recording import Recording
from trocar.formats.report import Report, evidence_of
from trocar.formats.tables import write_table
from trocar.models.tendon.excitation import plan
from trocar.procedures.tendon.collected import Collected, collected
from trocar.procedures.tendon.collection import as_calibration
from trocar.procedures.tendon.interface import INTERFACE
from trocar.procedures.tendon.settings import Collect, Settings
from trocar.runtime import Frame, Rig, open_station
from trocar.runtime.control import Job
from trocar.runtime.live import LiveSession


class _UntilCollected(LiveSession):
    def __init__(self, job: Job, can_clear: bool) -> None:
        super().__init__(job)
        self._can_clear = can_clear

    def poll(self) -> list[Frame]:
        frames = super().poll()
        for outcome in (frame.outcome for frame in frames[-1:]):
            if outcome.readings.get("progress") == 1:
                self.close()
            elif outcome.state is State.FAULT and not self._can_clear:
                self.close()
                self.error = self.error or outcome.alarms[0].cause
        return frames


class Collection:
    def __init__(
        self, rig_file: Path, options: dict[str, Any], ranges: dict[str, tuple[float, float]]
    ) -> None:
        """`options` and `ranges` take the place of those in the rig file."""
        rig = Rig.load(rig_file, calibration=Path("tool.json"))
        if rig.procedure != "tendon":
            raise rig.error("procedure", "this is not the rig of a tendon tool", 'Set procedure = "tendon"')
        self._rig, self.calibration_file = rig, rig.beside(rig.calibration or Path())
        own = validated(Settings, rig.settings, file=rig_file, place="settings").collect
        if own.tool and Path(own.tool).suffix.lower() == ".urdf":
            own = own.model_copy(update={"tool": str(rig.beside(Path(own.tool)))})
        chosen = validated(Collect, own.model_dump() | options | {"ranges": own.ranges | ranges})
        self.tool, self._tip_link = chosen.tool, chosen.tip_link
        self._plan = plan(
            chosen.tool, chosen.ranges, chosen.share, chosen.seconds, chosen.seed, chosen.tip_link
        )

    def run(
        self, output: Path, record: Path, headless: bool, port: int, browser: bool, quiet: bool
    ) -> Report:
        """Whatever ends the run, what it has collected is written."""
        require_operator(self._rig, headless)
        can_clear = "clear" in self._rig.operator.switches() if self._rig.operator else not headless
        sessions: list[LiveSession] = []

        def start() -> LiveSession:
            with TemporaryDirectory() as folder:
                as_calibration(self._plan).save(plan_file := Path(folder, "plan.json"))
                opener = partial(open_station, self._rig_with(plan_file), headless)
                sessions.append(_UntilCollected(Job(opener, record), can_clear))
            print(printable(f"Keep the tool's ranges clear, then enable. Recording to {record}"), flush=True)
            return sessions[0]

        try:
            with redirect_stdout(sys.stderr if quiet else sys.stdout):
                watch(start, headless, port, browser, None)
        except TrocarError as error:
            if sessions and record.exists() and self._write_log(record, output).tips:
                error.remedy = f"What was collected until then is in {output}"
            raise
        if not (log := self._write_log(record, output)).tips:
            remedy = "Enable it, and let the tool move. The recording shows any alarm"
            raise InputError("no tracked tip was collected, so no log is written", remedy, file=record)
        return self._report(log, output, record)

    def _rig_with(self, plan_file: Path) -> Rig:
        """Switches for steering have nothing to do here."""
        operator = self._rig.operator
        if operator:
            kept = {name: route for name, route in operator.actions.items() if name not in INTERFACE.actions}
            operator = operator.model_copy(update={"actions": kept})
        return self._rig.model_copy(update={"calibration": plan_file, "operator": operator})

    def _write_log(self, record: Path, output: Path) -> Collected:
        recording = Recording(record)
        if (log := collected(recording.ticks(), recording.run, self._plan)).tips:
            write_table(output, log.columns)
        return log

    def _report(self, log: Collected, output: Path, record: Path) -> Report:
        time_s = log.columns["time_s"]
        figures = {"log": str(output), "tips": log.tips, "duration_s": time_s[-1] - time_s[0]}
        figures |= {"share_of_plan": log.progress, "moves_cut_short": log.cut_short}
        words = ["trocar", "tendon", "fit", str(output)]
        for option, value in (("--tool", self.tool), ("--tip-link", self._tip_link)):
            words += [option, value] if value else []
        notes = ["The plan was not finished, so the log may cover too little."] * (log.progress < 1)
        if "pose" in self._rig.inputs and "tip_qw" not in log.columns:
            notes.append("The input 'pose' sent no usable pose, so the log has positions alone.")
        notes.append(f"Next: {shlex.join([*words, '-o', str(self.calibration_file)])}")
        return Report("Tendon log", evidence_of(record), figures, {}, notes)
