"""What `trocar tendon fit` and `predict` print."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.estimation.scores import rms
from trocar.formats.report import Plot, Report, evidence_of
from trocar.formats.tables import Table
from trocar.procedures.tendon import Fit, Log, Prediction, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REFUSED = (Verdict.OUTLIER, Verdict.STUCK, Verdict.ERRATIC)


def fit_report(fitted: Fit, table: Table) -> Report:
    calibration, notes = fitted.calibration, list(table.notes)
    held_out, outliers = calibration.held_out, np.flatnonzero(fitted.outliers)
    notes.append(f"Held out: {held_out['method']}. The saved model was then fitted to all rows.")
    if len(outliers):
        notes.append(f"Gross outliers were left out, the first at {table.place(outliers[0])}.")
    figures = {
        "model": calibration.model,
        "chain": calibration.parameters["chain"]["name"],
        "rows": len(table),
        "rows_used": int(np.isfinite(fitted.errors_mm).sum()) - len(outliers),
        "outliers": len(outliers),
        **{f"held_out_{name}": held_out[name] for name in ("rows", "mean_mm", "rmse_mm", "p95_mm")},
        "radius95_mm": calibration.parameters["radius95_mm"],
    }
    motors = [
        {name: motor[name] for name in ("column", "unit", "lower", "upper")}
        for motor in calibration.parameters["motors"]
    ]
    plot = Plot("Each row's error, before the final refit", lambda figure: _draw_errors(figure, fitted))
    return Report("Tendon calibration", evidence_of(table.path), figures, {"motors": motors}, notes, [plot])


def prediction_report(predicted: Prediction, log: Log, table: Table) -> Report:
    withheld = [row for row, reason in enumerate(predicted.reasons) if reason]
    figures: dict[str, Any] = {"rows": len(table), "estimated": len(table) - len(withheld)}
    notes = list(table.notes)
    notes += [
        f"The first row without a tip is {table.place(row)}: {predicted.reasons[row]}."
        for row in withheld[:1]
    ]
    refused = np.isin(predicted.verdicts, _REFUSED)
    errors_mm = np.linalg.norm(predicted.tips_mm - log.tips_mm, axis=1)
    if (scored := np.isfinite(errors_mm) & ~refused).any():
        figures |= {
            "compared": int(scored.sum()),
            "mean_error_mm": errors_mm[scored].mean(),
            "rmse_mm": rms(errors_mm[scored]),
            "within_radius95": np.mean(errors_mm[scored] <= predicted.radius95_mm[scored]),
        }
    figures |= {"refused": int(refused.sum())} if any(predicted.verdicts) else {}
    if predicted.diagnosis is not None:
        notes.append(f"By the end the tool was not as it was calibrated: {predicted.diagnosis}.")
    return Report(
        "Tendon tips",
        evidence_of(table.path),
        figures,
        {"measurements": _tally(predicted.verdicts, table)},
        notes,
    )


def _tally(verdicts: Sequence[Verdict], table: Table) -> list[dict[str, Any]]:
    return [
        {"status": str(verdict), "rows": count, "first_at": table.place(verdicts.index(verdict))}
        for verdict, count in Counter(verdicts).items()
        if verdict
    ]


def _draw_errors(figure: "Figure", fitted: Fit) -> None:
    axes = figure.subplots()
    for name, rows in (
        ("fitted", ~fitted.held_out & ~fitted.outliers),
        ("held out", fitted.held_out & ~fitted.outliers),
        ("gross outliers", fitted.outliers),
    ):
        axes.plot(np.flatnonzero(rows), fitted.errors_mm[rows], ".", markersize=2, label=name)
    axes.axhline(fitted.calibration.parameters["radius95_mm"], color="0.3", linewidth=1, label="95% radius")
    axes.set(xlabel="row", ylabel="tip error, mm", yscale="log")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, markerscale=4)
