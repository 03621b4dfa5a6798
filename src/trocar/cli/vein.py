"""`trocar vein`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trocar.builtin import VEIN
from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.cli.vein_fit import fit
from trocar.core.errors import InputError
from trocar.formats.report import Plot, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

app = new_app(VEIN.summary)
app.command(no_args_is_help=True)(fit)

_MASK_VALUES = "Masks with several values are read as 1 vein, 2 artery, 3 either. If not so, give --labels."

ModalityOption = Annotated[
    Literal["us", "nir"], typer.Option(case_sensitive=False, help="Ultrasound or near-infrared.")
]
FolderOption = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="FILE.onnx", help="In place of the shipped network.")
]
DataArgument = Annotated[Path, typer.Argument(help="A folder with images/ and masks/, or with an index.csv.")]
LabelsOption = Annotated[
    str | None,
    typer.Option(
        help="What values, colours or segments mean: 1=artery,2=vein or '#ff0000=vessel,9=unlabelled'."
    ),
]


@app.command(no_args_is_help=True)
def segment(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="An image, video, DICOM file or PLUS sequence, or a folder of them."
        ),
    ],
    modality: ModalityOption,
    output: FolderOption,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="A folder's images are consecutive frames.")
    ] = False,
    right: Annotated[
        Path | None, typer.Option(help="The right view of a rectified near-infrared pair.")
    ] = None,
    spacing: Annotated[float | None, typer.Option(metavar="MM", help="The size of a pixel.")] = None,
    crop: Annotated[
        str | None,
        typer.Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="The part of the screen that shows tissue."),
    ] = None,
    model: ModelOption = None,
    config: Annotated[
        list[Path] | None, typer.Option(metavar="PLUS.xml", help="For a tracked sweep's 3D centre lines.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a mask for each frame: 0 background, 1 vein, 2 artery, 3 vessel of unknown kind."""
    from trocar.ultrasound.centre_lines import write_centre_lines
    from trocar.ultrasound.placed_sweep import place_sweep
    from trocar.vision.vessels import segment_files

    if config and modality != "us":
        raise InputError("only an ultrasound sweep has centre lines", "Omit --config")
    sweep = place_sweep(source, config) if config else None
    box = _box(crop) if crop else None
    done = segment_files(
        source, modality, output, sequence=sequence, right=right, model=model, spacing_mm=spacing, crop=box
    )
    kinds = Counter(row["kind"] for row in done.rows)
    figures = {
        "frames": done.frames,
        **{f"{kind}_sightings": kinds[kind] for kind in ("vein", "artery", "unknown")},
    }
    notes = [*done.notes, f"The masks are in {output}, beside overlays/ and vessels.csv."]
    notes += [write_centre_lines(output, done.rows, sweep)] if sweep else []
    if kinds["unknown"]:
        notes.append("A vessel's kind is unknown until 1.5 s of frames show flow, a pulse or compression.")
    show(Report("Vessels", "your data", figures, notes=notes), as_json)


def _box(text: str) -> tuple[int, int, int, int]:
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise InputError(
            f"{text!r} is not four whole numbers", "Write it like 150,90,320,300", place="--crop"
        ) from None
    return left, top, width, height


@app.command(no_args_is_help=True)
def evaluate(
    data: DataArgument,
    modality: ModalityOption,
    labels: LabelsOption = None,
    model: ModelOption = None,
    rate: Annotated[float, typer.Option(metavar="HZ", min=0.1, max=1000, help="Of the clips, if any.")] = 30,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score against masks: Dice, Jaccard, Hausdorff distance, confusion, precision-recall and ROC."""
    from trocar.studies.vein.curves import curves_plot
    from trocar.vision import vessels

    check_outputs([report], [data / "index.csv", model])
    scores = vessels.evaluate(data, modality, model=model, labels=labels, rate_hz=rate)
    worst = sorted(scores.frames, key=lambda frame: frame["dice"])[:5]
    notes = [
        "Figures are for vessel against background, over labelled pixels; F1 is Dice pooled over the images. "
        "Two empty masks have a Dice of 1, and the distance leaves out images where either is empty.",
        "Images that the network was trained on flatter it.",
        *([] if labels else [_MASK_VALUES]),
    ]
    tables = {"confusion_px": scores.confusion_rows(), "worst_images": worst}
    plots = [curves_plot("Each pixel's probability of being in a vessel", {"network": scores.curves})]
    show(Report("Vessel masks", "your data", scores.figures(), tables, notes, plots), as_json, report)


@app.command(no_args_is_help=True)
def train(
    data: DataArgument,
    output: OutputOption,
    modality: Annotated[
        Literal["us", "nir"] | None,
        typer.Option(case_sensitive=False, help="Unless given, told from the data."),
    ] = None,
    labels: LabelsOption = None,
    steps: Annotated[int, typer.Option(min=1)] = 600,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Not from the shipped weights.")
    ] = False,
    unit: Annotated[Literal["gru", "lstm", "rnn", "none"], typer.Option(help="The recurrent unit.")] = "gru",
    seed: SeedOption = 0,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fine-tune a network on your images and masks. After an interruption, the same command resumes."""
    if output.suffix.lower() != ".onnx":
        raise InputError("a network is saved as ONNX", "End its name in .onnx", file=output)
    check_outputs([output, report], [data / "index.csv"])
    from trocar.training.vessels.fine_tuning import fine_tune
    from trocar.vision.vessels.evaluation import evident_modality

    modality = modality or evident_modality(data, labels)
    tuned = fine_tune(
        data, output, modality, labels=labels, steps=steps, seed=seed, unit=unit, from_scratch=from_scratch
    )

    def draw_losses(figure: "Figure") -> None:
        figure.add_subplot(xlabel="step", ylabel="loss", yscale="log").plot(tuned.losses, linewidth=0.4)

    before, after = tuned.before.figures(), tuned.after.figures()
    rows = [
        {"measure": name, "shipped": before[name], "yours": after[name]} for name in after if name in before
    ]
    notes = [f"Use it with: trocar vein segment INPUT --modality {modality} --model {output} -o DIR"]
    notes += [] if labels else [_MASK_VALUES]
    if after["mean_dice"] < before["mean_dice"]:
        notes.append(
            "The shipped network did better on the held-out images. Add images or steps, or keep it."
        )
    figures = {"steps": steps, "held_out_groups": len(tuned.held_out), "held_out_dice": after["mean_dice"]}
    plots = [Plot("The loss at each step", draw_losses)]
    show(
        Report(f"Training for {modality}", "your data", figures, {"held_out": rows}, notes, plots),
        as_json,
        report,
    )


@app.command(no_args_is_help=True)
def reproduce(
    data: Annotated[Path, typer.Argument(help="The folder of public data, with vessels/ and stereo/.")],
    modality: ModalityOption,
    output: FolderOption,
) -> None:
    """Train the shipped networks again from the public data."""
    from trocar.training.vessels import recipes

    for file in recipes.reproduce(data, modality, output):
        print(file)


@app.command(no_args_is_help=True)
def reproduce_kinds(output: OutputOption) -> None:
    """Train the shipped classifier of veins against arteries again, on the simulator."""
    check_outputs([output])
    from trocar.training.kinds.recipe import reproduce_classifier

    reproduce_classifier(output)
    print(output)
