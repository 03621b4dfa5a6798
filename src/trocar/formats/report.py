"""The result of a study or a fit, which prints as text or JSON and saves as one self-contained page."""

import base64
import io
import math
import os
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from trocar import __version__
from trocar.core.files import PathLike, atomic_path
from trocar.formats.address import Address

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Evidence = Literal["real", "simulated", "real and simulated", "your data"]
FigureFormat = Literal["svg", "pdf"]
Rows = Sequence[Mapping[str, Any]]


class Plot(NamedTuple):
    caption: str
    draw: Callable[["Figure"], object]
    """Called only when a page is saved, so that other runs never import Matplotlib."""
    name: str = ""
    """For its file."""


class Verdict(NamedTuple):
    """Whether a fit is good enough for its job. It comes first, in the terminal and on the page."""

    good: bool
    finding: str
    """The figure that decides it, as "On breaths left out of the fit, the 95% error is 10.2 mm"."""
    remedy: str
    """What to do if it is not good enough."""
    tolerance: str
    """What the job needs, as "2 mm, under which the gate opens"."""
    source: str
    """The data that were fitted: `source_of` names files."""

    def __str__(self) -> str:
        if self.good:
            return f"GOOD ENOUGH. {self.finding}."
        return f"NOT GOOD ENOUGH. {self.finding}. {self.remedy}."

    def grounds(self) -> dict[str, str]:
        return {"tolerance": self.tolerance, "source": self.source, "date": date.today().isoformat()}


@dataclass(frozen=True)
class Report:
    """Figures, tables, notes and plots, to print or to save."""

    title: str
    evidence: Evidence
    figures: Mapping[str, Any]
    """Headline values, whose names carry their units."""
    tables: Mapping[str, Rows] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """The method and its limits."""
    plots: Sequence[Plot] = ()
    verdict: Verdict | None = None

    def as_json(self) -> Any:
        return plain(
            {
                **({"verdict": self.verdict._asdict()} if self.verdict else {}),
                "title": self.title,
                "evidence": self.evidence,
                **self.figures,
                **self.tables,
                "notes": self.notes,
            }
        )

    def figure(self) -> "Figure":
        """Every plot, one above another."""
        return _figure(self.plots, captioned=True)

    def save_html(self, path: PathLike) -> None:
        """One page, which needs no other file."""
        import jinja2

        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        pages.filters.update(cell=cell, heading=heading, columns=columns_of)
        pictures = [(plot.caption, _png_base64(figure)) for plot, figure in self._drawn]
        page = pages.get_template("report.html").render(report=self, pictures=pictures, version=__version__)
        with atomic_path(path) as scratch:
            scratch.write_text(page, encoding="utf-8")

    def save_files(self, folder: PathLike, figures: FigureFormat = "svg") -> None:
        """For a paper: each plot as a vector figure, and each table and the headline values as CSV."""
        import matplotlib

        from trocar.formats.tables.writer import write_table

        for name, rows in {"summary": [self.figures], **self.tables}.items():
            columns = {column: [_scalar(row.get(column)) for row in rows] for column in columns_of(rows)}
            write_table(Path(folder, f"{_file_name(name)}.csv"), columns)
        for number, (plot, figure) in enumerate(self._drawn, 1):
            name = _file_name(plot.name or f"figure {number}")
            # Journals want text that can be edited, and refuse Type 3 fonts.
            with (
                matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}),
                atomic_path(Path(folder, f"{name}.{figures}")) as scratch,
            ):
                figure.savefig(scratch)

    @cached_property
    def _drawn(self) -> list[tuple[Plot, "Figure"]]:
        """Each plot laid out once, for the page and for its own file."""
        drawn = [(plot, _figure([plot], captioned=False)) for plot in self.plots]
        for _, figure in drawn:
            figure.set_layout_engine(None)  # Or each save would lay it out and draw it twice more.
        return drawn


def evidence_of(*inputs: PathLike | None) -> Evidence:
    """What results from the user's files are: "simulated" if any is a recording of a simulator."""
    for file in (Address.parse(path).file for path in inputs if path):
        if file.suffix.lower() == ".mcap" and file.is_file():
            from trocar.formats.recording import Label, Recording, is_recording

            if is_recording(file) and Recording(file).run.label is Label.SIMULATED:
                return "simulated"
    return "your data"


def source_of(*inputs: PathLike | None) -> str:
    """Files' names without their folders, since those are often named for patients."""
    names = ", ".join(Address.parse(path).file.name for path in inputs if path)
    return os.fsencode(names).decode(errors="replace") or "data given in Python"


def plain(value: Any) -> Any:
    """The value in types that strict JSON holds: arrays become lists, and NaN becomes None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def cell(value: Any) -> str:
    """A value as people read it."""
    value = plain(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {cell(item)}" for key, item in value.items())
    return "-" if value is None else str(value)


def _file_name(name: str) -> str:
    return re.sub(r"\W+", "-", name)


def _scalar(value: Any) -> Any:
    value = plain(value)
    return " ".join(map(str, value)) if isinstance(value, list) else value


def heading(name: str) -> str:
    return name.replace("_", " ")


def columns_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _png_base64(figure: "Figure") -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return base64.b64encode(png.getvalue()).decode()


def _figure(plots: Sequence[Plot], captioned: bool) -> "Figure":
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogFormatter, LogFormatterMathtext

    class PlainLog(LogFormatter):
        """Labels the ticks that Matplotlib would, as 0.01 and 200."""

        def __call__(self, x: float, pos: int | None = None) -> str:
            return super().__call__(x, pos) and f"{x:g}"

    # Labels hold users' column names, which must not be read as TeX.
    with matplotlib.rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(9, 4 * len(plots)), layout="constrained")
        for plot, part in zip(plots, figure.subfigures(len(plots), squeeze=False).flat, strict=True):
            plot.draw(part)
            if captioned:
                part.supxlabel(textwrap.fill(plot.caption, 130), fontsize="small")
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):  # It writes TeX.
                axis.set_major_formatter(PlainLog())
                axis.set_minor_formatter(PlainLog())
        figure.draw_without_rendering()  # Tick labels are made on drawing, and must get these settings.
    return figure
