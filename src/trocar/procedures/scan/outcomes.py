"""What a report says of a `scan` run."""

from typing import Any

from trocar.estimation.scores import percentile, rms
from trocar.formats.recording.history import History
from trocar.formats.recording.outcomes import Outcomes


def _figures(run: History) -> dict[str, Any]:
    force_n = run.numbers("force_n")
    sweeping = run.enabled & run.says("phase", "sweep")
    return {
        "sweep_done_percent": 100 * percentile(run.numbers("progress"), 100),
        "coverage_percent": 100 * percentile(run.numbers("coverage"), 100),
        "sweeping_s": run.seconds(sweeping),
        "force_rmse_while_sweeping_n": rms((force_n - run.numbers("set_force_n"))[sweeping]),
        "highest_force_n": percentile(force_n, 100),
    }


OUTCOMES = Outcomes(_figures, ["force_n", "coverage"], {"force_n": "force_n"})
