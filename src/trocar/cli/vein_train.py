"""`trocar vein evaluate` and `trocar vein train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.formats.report import Plot, Report, Verdict, source_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_DICE = {"us": 0.8, "nir": 0.55}
"""About what the shipped networks reach on people whom they have not seen."""
_MASK_VALUES = "Masks with several values are read as 1 vein, 2 artery, 3 either. If not so, give --labels."

ModalityOption = Annotated[
    Literal["us", "nir"], typer.Option(case_sensitive=False, help="Ultrasound or near-infrared.")
]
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


def evaluate(
    data: DataArgument,
    modality: ModalityOption,
    labels: LabelsOption = None,
    model: ModelOption = None,
    rate: Annotated[float, typer.Option(metavar="HZ", min=0.1, max=1000, help="Of the clips, if any.")] = 30,
    bounds: Annotated[
        bool, typer.Option("--bounds", help="Measure --model's 95% bounds on these images, and save them.")
    ] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score against masks: Dice, Jaccard, Hausdorff distance, confusion, precision-recall and ROC."""
    from trocar.studies.vein.curves import curves_plot
    from trocar.vision import vessels

    check_outputs([report], [data / "index.csv", model])
    if bounds and not model:
        raise InputError(
            "the shipped networks' bounds are measured already", "Give --model", place="--bounds"
        )
    scores = vessels.evaluate(data, modality, model=model, labels=labels, rate_hz=rate)
    worst = sorted(scores.frames, key=lambda frame: frame["dice"])[:5]
    notes = [
        "Figures are for vessel against background, over labelled pixels; F1 is Dice pooled over the images. "
        "Two empty masks have a Dice of 1, and the distance leaves out images where either is empty.",
        "Images that the network was trained on flatter it.",
        *([] if labels else [_MASK_VALUES]),
    ]
    if bounds and model:
        from trocar.vision.vessels.labelled import list_cases
        from trocar.vision.vessels.measured_bounds import measure_bounds

        found = measure_bounds(list_cases(data, modality, labels), modality, model, rate)
        notes.append(_bounds_note(model, found))
    tables = {"confusion_px": scores.confusion_rows(), "worst_images": worst}
    plots = [curves_plot("Each pixel's probability of being in a vessel", {"network": scores.curves})]
    show(Report("Vessel masks", "your data", scores.figures(), tables, notes, plots), as_json, report)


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
    notes.append(_bounds_note(output, tuned.bounding_vessels))
    figures = {"steps": steps, "held_out_groups": len(tuned.held_out), "held_out_dice": after["mean_dice"]}
    plots = [Plot("The loss at each step", draw_losses)]
    title, verdict = f"Training for {modality}", _verdict(before, after, modality, data)
    show(Report(title, "your data", figures, {"held_out": rows}, notes, plots, verdict), as_json, report)


def _verdict(before: dict[str, float], after: dict[str, float], modality: str, data: Path) -> Verdict:
    """By pooled Dice, since an image without vessels has a Dice of 1 and would flatter the mean."""
    yours, shipped, least = after["f1"], before["f1"], _LEAST_DICE[modality]
    finding = f"On the held-out images, pooled Dice is {yours:.3f}, and the shipped network's {shipped:.3f}"
    remedy = "Keep the shipped network, or add" if shipped >= least else "Check the masks, and add"
    tolerance = f"a Dice of {least}, and no less than the shipped network's"
    good = bool(yours >= least and not yours < shipped)
    return Verdict(good, finding, f"{remedy} images or steps", tolerance, source_of(data.resolve()))


def _bounds_note(model: Path, vessels: int) -> str:
    from trocar.vision.vessels.intervals import bounds_file
    from trocar.vision.vessels.measured_bounds import LEAST_VESSELS

    if vessels < LEAST_VESSELS:
        return (
            f"Only {vessels} drawn vessels were found, and 95% bounds take {LEAST_VESSELS}. Without them it "
            "cannot guide a needle. Label more, and measure them with 'trocar vein evaluate --bounds'."
        )
    return f"Its 95% bounds, measured on {vessels} vessels, are in {bounds_file(model)}. Keep that beside it."
