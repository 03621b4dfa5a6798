"""ROC and precision-recall curves, side by side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trocar.formats.report import Plot
from trocar.vision.vessels.scores import Curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def curves_plot(caption: str, curves: Mapping[str, Curves]) -> Plot:
    def draw(figure: "Figure") -> None:
        roc = figure.add_subplot(121, xlabel="false positive rate", ylabel="true positive rate")
        precision = figure.add_subplot(122, xlabel="recall", ylabel="precision")
        for name, curve in curves.items():
            roc.plot(curve.false_positive_rate, curve.recall, label=f"{name} ({curve.roc_area:.3f})")
            precision.plot(curve.recall, curve.precision)
        roc.legend(loc="lower right")

    return Plot(caption, draw)
