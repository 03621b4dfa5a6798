"""From stage to stage: which part is at work, and what the operator may do meanwhile."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trocar.core.alarms import Alarm
from trocar.core.composite import Composite
from trocar.core.guide import Action, Reading
from trocar.core.samples import Sample
from trocar.procedures.resection import alarms
from trocar.procedures.resection.calibration import FIELD, Parts, tissue_to_mesh
from trocar.procedures.resection.cutting import Cutting
from trocar.procedures.resection.instruments import Instruments
from trocar.procedures.resection.review import Review
from trocar.procedures.resection.settings import Settings
from trocar.procedures.resection.stages import WITH_TOOL, Stage
from trocar.procedures.resection.tissue_frame import TissueFrame
from trocar.procedures.scan.guide import ScanGuide
from trocar.robot.guards import Persistence
from trocar.ultrasound.superficial import Findings

_WORTH_SAYING, _SWEPT, _OUTLINING_S = 0.01, 0.99, 10.0


class Workflow:
    def __init__(self, parts: Parts, settings: Settings, guides: Composite) -> None:
        self._site, self._settings, self._guides = parts.site, settings, guides
        self.frame, self.instruments = TissueFrame(parts), Instruments(parts)
        self.review, self.cutting = (
            Review(settings, parts.beam_radius_mm),
            Cutting(parts, settings, self.frame),
        )
        self._mesh_to_tissue = np.linalg.inv(tissue_to_mesh(self._site))
        self.stage, self.has_cut = Stage.BRING_PROBE, False
        self._unfinished: list[Alarm] = []
        self._was_enabled = self._tool_had_changed = False
        self._marker_had_moved = self._is_outdated = False
        self._outlining, self._volumes = Persistence(_OUTLINING_S), 0
        self.shown: dict[str, Reading] = {}
        self._begin_volume()
        self.for_parts: list[Action] = []
        guides.resting = {"scan", "tool"}

    def act(self, name: str, value: Any) -> None:
        """Raises ValueError with the reason for a refusal."""
        if name == "section":
            self.review.show_section(value)
        elif name == "tool.accept" and self.stage in WITH_TOOL:
            self.for_parts.append(Action(name))
        elif name == "finish" and self.stage in (Stage.BRING_TOOL, *WITH_TOOL):
            self._end_cut()
        elif name in ("tool.accept", "finish"):
            raise ValueError("the tool is not at work")
        elif name == "scan_again" and self.stage in (Stage.REVIEW, Stage.DONE):
            self.stage = Stage.BRING_PROBE
        elif self.stage is not Stage.REVIEW:
            raise ValueError("that can be done only while the outline is under review")
        elif name == "lesion":
            self.shown["lesion_at_mm"], self.stage = np.array(value), Stage.OUTLINE
        elif name != "accept":
            self.review.edit(name, value)
        elif value not in (None, self.review.revision):
            raise ValueError("the volume has changed since it was shown")
        elif not self.review.prescription.wanted_mm[self.review.prescription.lesion_mm > 0].any():
            raise ValueError("there is nothing that may be removed")
        else:
            self.stage, self._is_outdated = Stage.BRING_TOOL, False

    def place(self, image: Sample, image_to_mesh: Reading) -> None:
        """The scan knows how the organ rises under the probe, but not how it slides."""
        shift_mm = self.frame.shift_at(image.time_s - self._settings.scan.image_lag_s)
        if shift_mm is not None:
            image_to_tissue = self._mesh_to_tissue @ np.asarray(image_to_mesh)
            image_to_tissue[:2, 3] -= shift_mm[:2]
            self.shown |= {"frame_s": image.time_s, "image_to_tissue": image_to_tissue}

    def take_findings(self, findings: Sample, volume: Sample) -> None:
        if self.stage is not Stage.OUTLINE:
            return
        found = Findings(*np.asarray(findings.value, float).reshape(3, *FIELD.height_mm.shape))
        take = self.review.take_last_scan if self.has_cut else self.review.take_first_scan
        take(found, np.asarray(volume.value).reshape(-1, *FIELD.height_mm.shape))
        self.stage = Stage.DONE if self.has_cut else Stage.REVIEW

    def watch_marker(self, has_moved: bool) -> None:
        """A marker that has slipped would carry the plan with it. Only a crater can show that it has not."""
        is_new, self._marker_had_moved = has_moved and not self._marker_had_moved, has_moved
        if not is_new or self.has_cut or self.cutting.excavation.can_check_place():
            return
        self._begin_volume()
        if self.stage > Stage.SCAN:
            self.cutting.forget()
            self.stage, self._is_outdated = Stage.BRING_PROBE, True

    def advance(self, now: float, enabled: bool, parts: Mapping[str, Reading]) -> list[Alarm]:
        """`parts` are the readings of the scan, the organ and the tool."""
        probe, tool, stage = self.instruments.probe, self.instruments.tool, self.stage
        resumed, self._was_enabled = enabled and not self._was_enabled, enabled
        if self._outlining.exceeded(now, stage is Stage.OUTLINE):
            return [alarms.NO_PICTURE]
        if stage is Stage.BRING_PROBE:
            self._guides.resting.add("tool")
            if probe.has_arrived and tool.is_clear:
                self._start_scan()
        elif stage is Stage.SCAN:
            self._watch_scan(parts)
            return [] if tool.is_clear else [alarms.TOOL_IN_THE_WAY]
        elif stage is Stage.BRING_TOOL and tool.has_arrived and probe.is_clear:
            self._guides.resting.discard("tool")
            self.cutting.start(now)
            self.stage = self.cutting.stage
        elif stage in WITH_TOOL:
            if resumed:
                self.cutting.start(now)
            return self._cut(now, enabled, parts)
        elif stage is Stage.DONE:
            self._guides.resting.add("tool")
            return self._unfinished
        warnings = self.review.warnings if stage is Stage.REVIEW else []
        return [*warnings, alarms.OUTDATED] if self._is_outdated else warnings

    def _begin_volume(self) -> None:
        self._volumes += 1
        self.shown |= {"scans": float(self._volumes), "has_cut": self.has_cut}

    def _start_scan(self) -> None:
        if "scan" in self._guides.held:
            self._guides.restart("scan", ScanGuide(self._site, self._settings.scan))
        self._guides.resting.discard("scan")
        self._guides.held.discard("scan")
        self.stage = Stage.SCAN

    def _watch_scan(self, parts: Mapping[str, Reading]) -> None:
        """The marker has followed any shift, so the scan need not touch its first place again to find one."""
        if isinstance(progress := parts.get("scan.progress"), float) and progress >= _SWEPT:
            self._guides.held.add("scan")
            if parts["scan.phase"] == "idle":
                self._guides.resting.add("scan")
                self.stage = Stage.OUTLINE

    def _cut(self, now: float, enabled: bool, parts: Mapping[str, Reading]) -> list[Alarm]:
        cutting = self.cutting
        raised = cutting.advance(now, self.review.prescription) if enabled else []
        self.stage = cutting.stage
        if self.stage is Stage.DONE:
            self._end_cut()
        if enabled and parts.get("tool.changed") and not self._tool_had_changed:
            self._tool_had_changed = True
            raised.append(alarms.TOOL_CHANGED)
        if not self.instruments.probe.is_clear:
            raised.append(alarms.PROBE_IN_THE_WAY)
        if cutting.is_too_near():
            raised.append(alarms.TOO_NEAR)
        return [*raised, alarms.DISAGREES] if cutting.excavation.disagrees else raised

    def _end_cut(self) -> None:
        crater, prescription = self.cutting.excavation.crater, self.review.prescription
        self.cutting.show_crater(prescription)
        self.cutting.shown.pop("path_mm", None)
        left = prescription.left_by(crater.depth_mm) if crater else 1.0
        self._unfinished = [alarms.unfinished(left)] if left >= _WORTH_SAYING else []
        self.has_cut = True
        self._begin_volume()
        self.stage = Stage.BRING_PROBE if self._settings.last_scan else Stage.DONE
