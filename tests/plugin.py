"""Makes examples/plugin look installed, without pip. `make wheel` installs it for real."""

import tomllib
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "examples" / "plugin"


def register(site, entry_points=None):
    """The folders to put on the path. `entry_points` replace the example's own."""
    project = tomllib.loads((FOLDER / "pyproject.toml").read_text())["project"]
    (info := site / "trocar_thermal-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: trocar-thermal\nVersion: 1.0\n")
    groups = (entry_points or project["entry-points"]).items()
    lines = [line for group, named in groups for line in (f"[{group}]", *map(" = ".join, named.items()))]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return [site, FOLDER]
