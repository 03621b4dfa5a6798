"""Counts of cannulations, with exact 95% intervals."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import binomtest

from trocar.formats.report import Plot
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.vein.trials import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
HARDEST = MODELS[-len(MODELS) // 4 :]
ORDINARY = {"pictures": "ordinary"}
METHOD = (
    "A first stick succeeds if the first needle's bevel truly lies in a vein with its back wall whole, and "
    "the guide knows it. The tip may be drawn back once under the skin. Declining to insert counts as a "
    "failure. The operator accepts each site that is offered, up to four. "
    "Unless called poor, each patient's camera and scanner are drawn from ordinary "
    "ranges, with sheen, gel, shadow and colour persistence. "
    "Intervals are Clopper and Pearson's."
)


def share(name: str, outcomes: Sequence[bool]) -> Row:
    interval = binomtest(sum(outcomes), len(outcomes)).proportion_ci()
    return {name: sum(outcomes) / len(outcomes), f"{name}_95": [interval.low, interval.high]}


def first_sticks(results: Sequence[Result]) -> Row:
    return {"trials": len(results), **share("first_stick_success", [each.first_stick for each in results])}


def attempts_per_access(results: Sequence[Result]) -> float:
    """Every needle used, over the patients in whom one reached a vein."""
    accesses = sum(each.accessed for each in results)
    return sum(len(each.attempts) for each in results) / accesses if accesses else math.nan


def endings(results: Sequence[Result]) -> list[Row]:
    """Why the patients without a first-stick success had none."""
    counts = Counter(each.first_ending for each in results if not each.first_stick)
    return [{"first_ending": ending, "trials": count} for ending, count in counts.most_common()]


def success_plot(caption: str, x_label: str, rows: Mapping[str, Mapping[Any, Row]]) -> Plot:
    """A line of first-stick success, with its intervals, for each name in `rows`."""

    def draw(figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel=x_label, ylabel="first-stick success", ylim=(0, 1.03))
        for number, (name, line) in enumerate(rows.items()):
            shares = np.array([row["first_stick_success"] for row in line.values()])
            spans = np.abs(np.array([row["first_stick_success_95"] for row in line.values()]).T - shares)
            places = np.arange(len(line)) + 0.05 * (number - (len(rows) - 1) / 2)
            axes.errorbar(places, shares, spans, fmt="o", capsize=3, label=name)
            axes.set_xticks(range(len(line)), list(map(str, line)))
        if len(rows) > 1:
            figure.legend(loc="outside right upper")

    return Plot(caption, draw)
