"""The page on which a cut's depth is measured by clicking a micrograph."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trocar.console.launch import Calls
from trocar.console.wire import image
from trocar.core.estimate import Estimate
from trocar.core.validation import entered
from trocar.formats.images import read_image
from trocar.models.ablation import Marks, append_cut, measure_depth

PAGE = "micrograph"


class MicrographPage:
    def __init__(
        self, micrograph: Path, table: Path, cut: Mapping[str, Any], scale_mm: float | None = None
    ) -> None:
        self._start = {"image": image(read_image(micrograph)), "table": table.name, "scale_mm": scale_mm}
        self._table, self._cut = table, cut
        self.saved: Estimate | None = None
        self.calls: Calls = {
            "start": lambda _: self._start,
            "measure": lambda marks: self._measure(marks)._asdict(),
            "save": lambda marks: self._save(marks)._asdict(),
        }

    def _measure(self, marks: Any) -> Estimate:
        return measure_depth(entered(Marks, marks))

    def _save(self, marks: Any) -> Estimate:
        if self.saved is None:  # A double click must not add the cut twice.
            depth = self._measure(marks)
            append_cut(self._table, {**self._cut, "depth_mm": round(float(depth.value or 0.0), 4)})
            self.saved = depth
        return self.saved
