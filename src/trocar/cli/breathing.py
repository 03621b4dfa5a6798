"""`trocar breathing`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.breathing_follow import follow
from trocar.cli.common import JsonOption, MaxLagOption, OutputOption, ReportOption, check_outputs, show
from trocar.core.errors import InputError, blamed_on
from trocar.formats.tables import write_table
from trocar.models.respiration.forecast import forecast_table
from trocar.models.respiration.parameters import DEFAULT_MODEL, MODELS, Parameters
from trocar.models.respiration.recording import Recording
from trocar.models.respiration.reports import fit_report, forecast_report, track_report
from trocar.models.respiration.tables import Options, Sync, as_recording
from trocar.models.respiration.verdict import TOLERANCE_MM
from trocar.procedures import breathing

app = new_app("Locate a target that moves with breathing.")
app.command(no_args_is_help=True)(follow)

TableArgument = Annotated[
    Path, typer.Argument(metavar="TABLE", help="A table or recording with a time column.")
]
SurrogateOption = Annotated[
    str | None,
    typer.Option(metavar="COLS", help="A bellows, skin markers, a quaternion, or a raw IMU's six."),
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="COLS", help="True positions; empty where there is none.")
]
TargetFileOption = Annotated[
    Path | None, typer.Option(help="The target's own recording, at its own rate and clock.")
]
SyncOption = Annotated[Sync, typer.Option(help="How to align the target file's clock.")]
ModelOption = Annotated[
    str | None, typer.Option(help=f"One of: {', '.join(MODELS)}. The first is the default.")
]
LatencyOption = Annotated[
    float,
    typer.Option("--latency", min=0, metavar="S", help="Estimate the target this far ahead of each sample."),
]
KindOption = Annotated[
    breathing.SurrogateKind | None,
    typer.Option(help="The surrogate's kind, where its columns do not show it."),
]
GyroUnitOption = Annotated[
    str | None, typer.Option(metavar="UNIT", help="deg/s or rad/s, where the header omits it.")
]
ToleranceOption = Annotated[
    float, typer.Option("--tolerance", metavar="MM", help="Judge the fit against this tolerance of the gate.")
]
SkipNanOption = Annotated[bool, typer.Option("--skip-nan", help="Take a written NaN as a missing sample.")]


def _recording(context: typer.Context, calibration: breathing.BreathingCalibration | None) -> Recording:
    """Read as the options say, which `fit` and `track` share."""
    options = {name: context.params[name] for name in Options.model_fields}
    return as_recording(context.params["table"], calibration=calibration, **options)


@app.command(no_args_is_help=True)
def fit(
    context: typer.Context,
    table: TableArgument,
    output: OutputOption,
    surrogate: SurrogateOption = None,
    target: TargetOption = None,
    target_file: TargetFileOption = None,
    sync: SyncOption = Sync.AUTO,
    max_lag_s: MaxLagOption = math.inf,
    model: ModelOption = None,
    latency_s: LatencyOption = 0.0,
    kind: KindOption = None,
    gyro_unit: GyroUnitOption = None,
    skip_nan: SkipNanOption = False,
    tolerance_mm: ToleranceOption = TOLERANCE_MM,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate for live use, or for 'track --calibration'."""
    if not 0 < tolerance_mm < math.inf:
        raise InputError(f"the tolerance cannot be {tolerance_mm:g} mm", "Give a length over 0")
    check_outputs([output, report], [table, target_file])
    recording = _recording(context, None)
    with blamed_on(table):
        calibration = breathing.fit(recording, model=model or DEFAULT_MODEL, latency_s=latency_s)
    calibration.save(output)
    show(fit_report(recording, calibration, table, tolerance_mm), as_json, report)


@app.command(no_args_is_help=True)
def track(
    context: typer.Context,
    table: TableArgument,
    output: OutputOption,
    surrogate: SurrogateOption = None,
    target: TargetOption = None,
    target_file: TargetFileOption = None,
    calibration: Annotated[
        Path | None, typer.Option(help="Start from this; the target is then optional.")
    ] = None,
    sync: SyncOption = Sync.AUTO,
    max_lag_s: MaxLagOption = math.inf,
    model: ModelOption = None,
    latency_s: LatencyOption = 0.0,
    kind: KindOption = None,
    gyro_unit: GyroUnitOption = None,
    skip_nan: SkipNanOption = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate the target on every row, from that row's surrogate and earlier rows only."""
    check_outputs([output, report], [table, target_file, calibration])
    if calibration and (model or latency_s or kind):
        raise InputError("a calibration settles the model, latency and kind", "Give those options to 'fit'")
    loaded = breathing.load(calibration) if calibration else None
    recording = _recording(context, loaded)
    with blamed_on(table):
        estimate = breathing.track(
            recording, calibration=loaded, model=model or DEFAULT_MODEL, latency_s=latency_s
        )
    write_table(output, recording.columns(estimate))
    ahead_s = loaded.parameters_as(Parameters).sensor.latency_s if loaded else latency_s
    show(track_report(recording, estimate, ahead_s, table), as_json, report)


@app.command(no_args_is_help=True)
def forecast(
    table: TableArgument,
    output: OutputOption,
    horizon_s: Annotated[float, typer.Option("--horizon", metavar="S", help="How far ahead of each row.")],
    columns: Annotated[str | None, typer.Option(metavar="COLS", help="Forecast only these.")] = None,
    skip_nan: SkipNanOption = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast every signal column, from that row and earlier rows only."""
    check_outputs([output, report], [table])
    result = forecast_table(table, horizon_s, columns, skip_nan)
    write_table(output, result.columns)
    show(forecast_report(table, result, horizon_s), as_json, report)
