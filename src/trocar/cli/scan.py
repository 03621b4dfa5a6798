"""`trocar scan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trocar.cli import scan_options as given
from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.core.errors import InputError, blamed_on
from trocar.studies.report import Report, evidence_of

if TYPE_CHECKING:
    from trocar.formats.volumes import Volume

app = new_app()


@app.callback()
def main() -> None:
    """Sweep ultrasound over tissue at a set force, and build 3D volumes."""


@app.command(no_args_is_help=True)
def simulate(
    mesh: given.MeshArgument,
    center: given.Centre,
    radius: given.Radius,
    output: OutputOption,
    force: given.Force = 1.0,
    tissue: Annotated[
        Literal["brain", "abdomen", "muscle"] | None,
        typer.Option(help="By default brain up to 2 N, and breathing abdomen above."),
    ] = None,
    unit: given.Unit = "mm",
    speed: given.Speed = 8.0,
    pattern: given.Pattern = "raster",
    overlap: given.Overlap = 0.4,
    heading: given.Heading = 0.0,
    path: given.Drawn = None,
    keep_out: given.KeepOut = None,
    arm: given.ArmFile = None,
    flange: given.Flange = None,
    control: given.Control = "torque",
    probe_face: given.ProbeFace = "15,12",
    probe_tip: given.ProbeTip = "0,0,150",
    probe_mass: given.ProbeMass = 0.15,
    volume: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the volume.")] = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plan a sweep of a mesh and run it on the phantom. Exits 1 if an alarm ends it early."""
    from trocar.formats.tables import write_table
    from trocar.formats.volumes import require_raster_name, write_volume
    from trocar.phantoms.scan.bench import Setup, set_up
    from trocar.procedures.scan.imaging import compounded, steady_frames
    from trocar.robot.arm import load_arm
    from trocar.studies.scan.reports import simulation_report
    from trocar.studies.scan.simulation import run_scan, scores

    check_outputs([output, volume, report], [mesh, arm, path])
    if volume:
        require_raster_name(volume)
    settings = given.settings(
        force, speed, overlap, heading, control, given.route(pattern, path, keep_out, unit)
    )
    setup = Setup(
        *given.mesh_and_centre(mesh, center, unit),
        radius,
        settings.model_dump(exclude_defaults=True),
        tissue,
        arm=load_arm(arm, flange),
        probe=given.probe_of(probe_face, probe_tip, probe_mass),
        images=volume is not None,
    )
    with blamed_on(mesh):
        bench = set_up(setup, seed)
    log = run_scan(bench)
    write_table(output, log.columns)
    notes = []
    if volume and log.frames:
        try:
            taken = steady_frames(log.frames)
        except InputError as error:
            notes = [f"There is no volume: {error.cause}."]
        else:
            write_volume(volume, compounded(taken))
            notes = taken.notes()
    show(simulation_report(bench, log, scores(bench, log), notes), as_json, report)
    if log.alarm:
        raise typer.Exit(1)


@app.command(no_args_is_help=True)
def fit(
    mesh: given.MeshArgument,
    center: given.Centre,
    radius: given.Radius,
    mesh_to_base: Annotated[
        Path, typer.Option(metavar="FILE", help="From 'trocar calibrate hand-eye' or 'landmarks'.")
    ],
    arm: Annotated[Path, typer.Option(metavar="FILE", help="URDF or MJCF; trocar-7 is the built-in arm.")],
    probe_face: given.ProbeFace,
    probe_tip: given.ProbeTip,
    probe_mass: given.ProbeMass,
    output: OutputOption,
    flange: given.Flange = None,
    unit: given.Unit = "mm",
    force: given.Force = 1.0,
    speed: given.Speed = 8.0,
    pattern: given.Pattern = "raster",
    overlap: given.Overlap = 0.4,
    heading: given.Heading = 0.0,
    path: given.Drawn = None,
    keep_out: given.KeepOut = None,
    breathing: Annotated[bool, typer.Option("--breathing", help="The tissue rises and falls.")] = False,
    control: given.Control = "pose",
    gravity: given.Gravity = None,
    command_timeout: given.Timeout = None,
    leaves: Annotated[str, typer.Option(metavar="LOW,HIGH", help="Smooth until d may span this.")] = "-5,12",
    rig: Annotated[
        Path | None, typer.Option(metavar="RIG.toml", help="Also write a rig file to edit.")
    ] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make the calibration for 'trocar run': fit the surface, plan, and check that the arm can follow."""
    from trocar.core.calibration import Source
    from trocar.formats.tool_calibration import read_transform
    from trocar.procedures import scan
    from trocar.procedures.scan.reach import best_reach
    from trocar.robot.arm import load_arm
    from trocar.robot.dynamics import Dynamics
    from trocar.studies.scan.reports import fit_report

    check_outputs([output, rig, report], [mesh, arm, path, mesh_to_base])
    if rig and rig.exists():
        raise InputError("this rig file exists already", "Name a new one, or leave out --rig", file=rig)
    if rig and control == "torque" and not (gravity and command_timeout):
        raise InputError(
            "torques are safe only if the arm's driver holds when they stop, which ros2_control's do not",
            "Leave out --control torque. If yours does hold, give --command-timeout and --gravity",
        )
    driver = {"breathing": breathing, "gravity": gravity, "command_timeout_s": command_timeout}
    settings = given.settings(
        force, speed, overlap, heading, control, given.route(pattern, path, keep_out, unit) | driver
    )
    probe, described = given.probe_of(probe_face, probe_tip, probe_mass), load_arm(arm, flange)
    shape, centre_mm = given.mesh_and_centre(mesh, center, unit)
    low_mm, high_mm = given.numbers("--leaves", leaves, 2)
    with blamed_on(mesh):
        patch = scan.cut_patch(
            shape, centre_mm, radius, footprint_mm=probe.footprint_mm, leaves_mm=(low_mm, high_mm)
        )
    sources = [Source.from_file(mesh, len(shape.triangles))]
    calibration = scan.calibrate(patch, read_transform(mesh_to_base), described, probe, sources)
    site = calibration.parameters_as(scan.Site)
    surface = site.surface()
    surface.require_leaf(settings.hover_mm, "hover_mm")
    plan = scan.plan_sweep(site, surface, settings)
    reach = best_reach(Dynamics(site.loaded_arm()), surface, plan, settings.hover_mm)
    if reach is None or reach.room < 1:
        cause = "reach the start of" if reach is None else "keep clear of joint limits and singular poses on"
        raise InputError(
            f"the arm cannot {cause} this plan",
            "Move its base or the patient, or change --heading or --radius",
            file=mesh_to_base,
        )
    calibration.save(output)
    if rig:
        given.write_rig(rig, output, settings, described)
    show(fit_report(patch, plan, reach, described.name, described.links[described.tip].name), as_json, report)


@app.command("volume", no_args_is_help=True)
def volume_of_run(
    recording: Annotated[Path, typer.Argument(help="From 'trocar run' or 'trocar demo scan --record'.")],
    output: OutputOption,
    spacing: Annotated[float, typer.Option(metavar="MM", min=0.05, max=10)] = 0.5,
    as_json: JsonOption = False,
) -> None:
    """Build the volume (.mha or .nrrd) of a recorded scan, in the mesh's frame, less the breathing."""
    from trocar.formats.recording import Recording
    from trocar.formats.volumes import require_raster_name, write_volume
    from trocar.procedures.scan.imaging import compounded, steady_frames

    require_raster_name(output)
    check_outputs([output], [recording])
    with blamed_on(recording):
        taken = steady_frames(Recording(recording).ticks())
        volume = compounded(taken, spacing)
    write_volume(output, volume)
    figures = _extent(volume) | {"frames_left_out": taken.left_out, "frames_unchecked": taken.unchecked}
    show(Report("Volume", evidence_of(recording), figures, notes=taken.notes()), as_json)


def _extent(volume: "Volume") -> dict[str, Any]:
    return {"size": volume.voxels.shape[::-1], "origin_mm": volume.origin_mm, "spacing_mm": volume.spacing_mm}


@app.command()
def reconstruct(
    sweep: Annotated[Path, typer.Argument(help="A PLUS sequence, bag or recording.")],
    config: Annotated[
        list[Path],
        typer.Option(
            metavar="PLUS.xml", help="The calibration and the settings. Each adds to those before it."
        ),
    ],
    output: OutputOption,
    tracker: Annotated[Path | None, typer.Option(help="The poses, if they are a file of their own.")] = None,
    lag: Annotated[float, typer.Option(metavar="S", help="lag_s from 'trocar sync VIDEO TRACKER'.")] = 0.0,
    reference_frame: Annotated[
        str | None, typer.Option(metavar="FRAME", help="The volume's frame, in place of the XML's.")
    ] = None,
    pose: Annotated[
        list[str] | None, typer.Option(metavar="NAME=STREAM", help="As in ProbeToTracker=/ndi/probe.")
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="STREAM", help="Which, if it has several videos.")
    ] = None,
    coordinates: Annotated[
        Literal["lps", "ras"] | None,
        typer.Option(help="How that frame's axes are meant; lps unless it is RAS."),
    ] = None,
    exact_mean: Annotated[bool, typer.Option("--exact-mean", help="Round once, not as PLUS does.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Build a volume (.mha or .nrrd) from a tracked sweep."""
    from trocar.formats.volumes import require_raster_name, write_volume
    from trocar.procedures import scan

    require_raster_name(output)
    check_outputs([output], [sweep, *config, tracker])
    if any("=" not in pair for pair in pose or ()):
        raise InputError("--pose needs a name and a stream", "Write them as in ProbeToTracker=/ndi/probe")
    result = scan.reconstruct(
        sweep,
        config,
        tracker=tracker,
        lag_s=lag,
        reference_frame=reference_frame,
        poses=dict(pair.split("=", 1) for pair in pose or ()),
        image=image,
        coordinates=coordinates,
        exact_mean=exact_mean,
    )
    write_volume(output, result.volume)
    figures = _extent(result.volume)
    figures |= {name: value for name, value in result._asdict().items() if name != "volume"}
    show(Report("Volume", "your data", figures), as_json)
