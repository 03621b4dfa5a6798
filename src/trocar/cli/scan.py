"""`trocar scan`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trocar.cli import scan_options as given
from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.core.errors import InputError, blamed_on
from trocar.formats.report import Report, evidence_of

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
    robot: given.Robot = None,
    control: given.Control = None,
    probe_face: given.ProbeFace = "15,12",
    probe_tip: given.ProbeTip = "0,0,150",
    probe_mass: given.ProbeMass = 0.15,
    volume: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the volume.")] = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plan a sweep of a mesh and run it on the phantom. Exits 1 if an alarm ends it early."""
    from trocar.formats.regions import read_region
    from trocar.formats.tables import write_table
    from trocar.formats.volumes import require_raster_name, write_volume
    from trocar.phantoms.scan.bench import Setup, set_up
    from trocar.procedures.scan.fitting import along_curve, arm_of, driver_options, probe_of, settings_of
    from trocar.procedures.scan.imaging import steady_frames
    from trocar.studies.scan.reports import simulation_report
    from trocar.studies.scan.simulation import run_scan, scores

    check_outputs([output, volume, report], [mesh, center, arm, path])
    if volume:
        require_raster_name(volume)
    region = read_region(mesh, center, unit, path)
    route = {"pattern": pattern, "overlap": overlap, "heading": heading}
    settings = settings_of(
        region, keep_out, force=force, speed=speed, **driver_options(robot, control, "torque"), **route
    )
    setup = Setup(
        region.mesh,
        region.centre_mm,
        radius,
        settings.model_dump(exclude_defaults=True),
        tissue,
        arm=arm_of(robot, arm if arm or robot else "trocar-7", flange),
        robot=robot,
        probe=probe_of(probe_face, probe_tip, probe_mass),
        images=volume is not None,
    )
    with blamed_on(mesh):
        bench = set_up(setup, seed)
        if region.curve:  # The same seed cuts the same patch.
            settings = along_curve(settings, region, bench.patch.surface)
            bench = set_up(replace(setup, settings=settings.model_dump(exclude_defaults=True)), seed)
    log = run_scan(bench)
    write_table(output, log.columns)
    notes = []
    if volume and log.frames:
        try:
            taken = steady_frames(log.frames)
        except InputError as error:
            notes = [f"There is no volume: {error.cause}."]
        else:
            write_volume(volume, taken.volume())
            notes = taken.notes()
    show(simulation_report(bench, log, scores(bench, log), notes + region.notes), as_json, report)
    if log.alarm:
        raise typer.Exit(1)


@app.command(no_args_is_help=True)
def fit(
    mesh: Annotated[
        Path | None, typer.Argument(help="The tissue's surface. Leave it out for a camera.")
    ] = None,
    *,
    center: Annotated[
        str | None,
        typer.Option(
            "--center",
            "--centre",
            metavar="X,Y,Z",
            help="A point of the mesh; ras:X,Y,Z as Slicer shows it; or a file.",
        ),
    ] = None,
    radius: given.Radius,
    mesh_to_base: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From 'trocar calibrate', or 3D Slicer's .tfm.")
    ] = None,
    camera_to_base: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Likewise, with no mesh.")
    ] = None,
    stereo: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The camera is a pair with this calibration.")
    ] = None,
    depth: Annotated[str | None, typer.Option(metavar="FX,FY,CX,CY", help="It gives depth images.")] = None,
    cloud: Annotated[bool, typer.Option("--cloud", help="It gives organised point clouds.")] = False,
    baseline_unit: Annotated[Literal["mm", "cm", "m"] | None, typer.Option(help="Of --stereo.")] = None,
    link_radius: Annotated[float, typer.Option(metavar="MM", help="The arm's links are no thicker.")] = 70.0,
    probe_face: given.ProbeFace,
    probe_tip: given.ProbeTip,
    probe_mass: given.ProbeMass,
    output: OutputOption,
    robot: given.Robot = None,
    arm: Annotated[
        Path | None, typer.Option(metavar="FILE", help="URDF or MJCF; trocar-7 is the built-in arm.")
    ] = None,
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
    control: given.Control = None,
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
    from trocar.procedures import scan

    check_outputs(
        [output, rig, report], [mesh, center, arm, path, mesh_to_base, camera_to_base, *(stereo or ())]
    )
    if rig and rig.exists():
        raise InputError("this rig file exists already", "Name a new one, or leave out --rig", file=rig)
    if rig and control == "torque" and not (gravity and command_timeout):
        raise InputError(
            "torques are safe only if the arm's driver holds when they stop, which ros2_control's do not",
            "Leave out --control torque. If yours does hold, give --command-timeout and --gravity",
        )
    probe: dict[str, Any] = {"probe_face": probe_face, "probe_tip": probe_tip, "probe_mass": probe_mass}
    route: dict[str, Any] = {"pattern": pattern, "overlap": overlap, "heading": heading, "path": path}
    sweep: dict[str, Any] = {"force": force, "speed": speed, "keep_out": keep_out, "breathing": breathing}
    driver: dict[str, Any] = {"control": control, "gravity": gravity, "command_timeout": command_timeout}
    site: dict[str, Any] = {"robot": robot, "arm": arm, "flange": flange, "unit": unit, "leaves": leaves}
    sweep["link_radius"] = link_radius
    if camera_to_base and not (mesh or center or mesh_to_base or route.pop("path") or unit != "mm"):
        camera: dict[str, Any] = {"stereo": stereo, "depth": depth, "cloud": cloud, "unit": baseline_unit}
        live = scan.fit_camera(
            radius, camera_to_base=camera_to_base, **site | camera, **probe, **route, **sweep, **driver
        )
        live.save(output)
        if rig:
            given.write_rig(rig, output, live.settings, live.site.arm, robot)
            live.add_to_rig(rig)
        show(live.report, as_json, report)
        return
    if not (mesh and center and mesh_to_base) or camera_to_base or stereo or depth or cloud:
        raise InputError(
            "the surface comes from either a mesh or a camera",
            "Give MESH with --center and --mesh-to-base. Or give --camera-to-base with --stereo, --depth or "
            "--cloud, and no --path or --unit",
        )
    fitted = scan.fit(
        mesh, center, radius, mesh_to_base=mesh_to_base, **site, **probe, **route, **sweep, **driver
    )
    fitted.save(output)
    if rig and fitted.settings:
        given.write_rig(rig, output, fitted.settings, fitted.site.arm, robot)
    show(fitted.report, as_json, report)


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
    from trocar.procedures.scan.imaging import steady_frames
    from trocar.procedures.scan.withdrawal import without_withdrawn

    require_raster_name(output)
    check_outputs([output], [recording])
    with blamed_on(recording):
        taken = steady_frames(without_withdrawn(Recording(recording).ticks()))
        volume = taken.volume(spacing)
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
    from trocar import ultrasound
    from trocar.formats.volumes import require_raster_name, write_volume

    require_raster_name(output)
    check_outputs([output], [sweep, *config, tracker])
    if any("=" not in pair for pair in pose or ()):
        raise InputError("--pose needs a name and a stream", "Write them as in ProbeToTracker=/ndi/probe")
    result = ultrasound.reconstruct(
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
