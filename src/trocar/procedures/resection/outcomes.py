"""What a report says of a `resection` run."""

from typing import Any

from trocar.estimation.scores import percentile, rms
from trocar.formats.recording.history import History
from trocar.formats.recording.outcomes import Outcomes


def _figures(run: History) -> dict[str, Any]:
    firing = run.enabled & (run.numbers("firing") == 1)
    figures = {
        "stage_reached": run.texts["stage"][-1].value if "stage" in run.texts else None,
        "planned_mm3": run.numbers("planned_mm3")[-1],
        "layers": percentile(run.numbers("layer"), 100),
        "beam_s": run.seconds(firing),
        "off_path_rms_while_firing_mm": rms(run.numbers("off_path_mm")[firing]),
        "plan_removed_by_the_gauge_percent": 100 * run.numbers("removed")[-1],
        "outline_left_by_the_last_scan_percent": 100 * run.numbers("remaining")[-1],
    }
    if "lesion_removed" in run.truths:
        figures["true_lesion_removed_percent"] = 100 * run.true_numbers("lesion_removed")[-1]
    return figures


OUTCOMES = Outcomes(_figures, ["depth_mm", "removed", "off_path_mm"])
