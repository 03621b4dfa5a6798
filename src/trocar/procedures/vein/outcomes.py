"""What a report says of a `vein` run."""

from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.estimation.scores import percentile
from trocar.formats.recording.history import History
from trocar.formats.recording.outcomes import Outcomes
from trocar.procedures.vein.steps import Step


def _total(tally: Floats) -> float:
    """Over all patients, for each of whom the tally starts again at zero."""
    known = tally[np.isfinite(tally)]
    return float(known[np.append(known[1:] == 0, True)[: len(known)]].sum())


def _figures(run: History) -> dict[str, Any]:
    in_vein_s = run.time_s[run.says("step", Step.DRAW, Step.INFUSE)]
    steps = run.texts.get("step", ())
    return {
        "needles": round(_total(run.numbers("attempts"))),
        "first_access_after_s": run.seconds(run.enabled & (run.time_s < in_vein_s[0]))
        if len(in_vein_s)
        else None,
        "drawn_ul": _total(run.numbers("drawn_ul")),
        "infused_ul": _total(run.numbers("infused_ul")),
        "highest_force_n": percentile(run.numbers("force_n"), 100),
        "last_step": steps[-1].value if steps else None,
        "true_arterial_punctures": _total(run.true_numbers("arterial_punctures")) if run.truths else None,
    }


OUTCOMES = Outcomes(_figures, ["force_n", "depth_mm"], {"force_n": "force_n"})
