"""`trocar stereo`"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, check_outputs, show
from trocar.core.errors import InputError, blamed_on
from trocar.core.progress import with_progress
from trocar.formats.report import Report

app = new_app()

Layout = Literal["side-by-side", "top-bottom", "left-on-even-rows", "left-on-odd-rows"]
Unit = Literal["mm", "cm", "m"]


def _file(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=text)
    return option


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Loading Numba makes objects that stay, and searching them for garbage takes as long as ten frames."""
    usual = gc.get_threshold()
    gc.set_threshold(2_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@app.command(no_args_is_help=True)
@_seldom_collecting()
def stereo(
    left: Annotated[Path, typer.Argument(help="An image, a stack, a video or a folder of images.")],
    output: OutputOption,
    right: Annotated[Path | None, typer.Argument(help="Leave it out if LEFT holds both eyes.")] = None,
    max_disparity: Annotated[
        int | None, typer.Option(help="In pixels; by default found from the pair.")
    ] = None,
    min_disparity: Annotated[int | None, typer.Option(help="Negative for converging cameras.")] = None,
    calibration: Annotated[
        list[Path] | None, _file("From OpenCV, ROS, Kalibr, MATLAB or EndoVis; twice for two files.")
    ] = None,
    unit: Annotated[Unit | None, typer.Option(help="Of the calibration's baseline.")] = None,
    rectified: Annotated[
        bool | None,
        typer.Option("--rectified/--raw", help="What the images are; by default found from the pair."),
    ] = None,
    depth: Annotated[Path | None, _file("Also save depth in millimetres.")] = None,
    confidence: Annotated[Path | None, _file("Also save the confidence, from 0 to 1.")] = None,
    image: Annotated[Path | None, _file("Also save the rectified left image.")] = None,
    layout: Annotated[Layout | None, typer.Option(help="Of a frame that holds both eyes.")] = None,
    frame: Annotated[
        int | None, typer.Option(min=0, help="Only this frame of a video, counted from 0.")
    ] = None,
    method: Annotated[str, typer.Option(help="A wrong name lists the methods.")] = "semi-global",
    model: Annotated[Path | None, _file("Your own ONNX weights for a learned method.")] = None,
    check: Annotated[bool, typer.Option(help="Refuse swapped, unrectified and unrelated pairs.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Save the left image's disparity (.pfm, .tif, .npy) or a surface in millimetres (.ply, .stl, .obj).

    A video or folder gives one numbered file for each frame.
    """
    from trocar.formats.images import is_video, list_images, page_count
    from trocar.formats.stereo_calibration import read_stereo_calibration
    from trocar.formats.stereo_frames import read_pairs
    from trocar.vision.export import Outputs, export_frames
    from trocar.vision.reconstruction import StereoCamera

    outputs = Outputs(output, depth, confidence, image)
    check_outputs(outputs.paths, [*(calibration or ()), model])
    cameras = read_stereo_calibration(*calibration, unit=unit) if calibration else None
    camera = StereoCamera(cameras, max_disparity, min_disparity, method, model, check, rectified)
    pairs = read_pairs(left, right, layout)
    eyes = [left, right] if right else [left]
    sources = [file for eye in eyes for file in (list_images(eye) if eye.is_dir() else [eye])]
    numbered = frame is None and (left.is_dir() or is_video(left) or page_count(left) > 1)
    if frame is not None:
        pairs = islice(pairs, frame, frame + 1)
    with blamed_on(" and ".join(map(str, eyes))):
        frames = export_frames(camera, pairs, outputs, numbered=numbered, sources=sources)
        rows = list(with_progress(frames, "Matching"))
    if not rows:
        raise InputError(f"there is no frame {frame}", "Frames are counted from 0", file=left)

    notes = ["Disparity and depth are the 1st, 50th and 99th percentiles of the trusted pixels."]
    if cameras and cameras.inferred_unit:
        notes.append(
            f"The calibration states no unit, and was read as {cameras.inferred_unit}. "
            "If the baseline above is not your camera's, every length is off alike: give --unit."
        )
    if cameras and camera.rectified:
        notes.append("The images were taken as rectified already.")
    figures, tables = ({"frames": len(rows)}, {"each_frame": rows}) if numbered else (rows[0], {})
    show(Report("Stereo", "your data", figures, tables, notes), as_json)
