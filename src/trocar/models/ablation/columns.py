"""The names under which users' tables hold each quantity of a cut."""

from trocar.formats.tables import Table
from trocar.models.ablation.cuts import LABELS

_DEPTHS = ("depth", "incision_depth", "cut_depth", "ablation_depth", "depth_of_cut", "depth_of_incision")
_SDS = tuple(form.format(sd) for sd in ("sd", "std") for form in ("{}", "{}_depth", "depth_{}"))
NAMES = {
    "depth_mm": (*_DEPTHS, "measured_depth", "mean_depth", "depth_mean", "mean", "d"),
    "sd_mm": (*_SDS, "stdev", "std_dev", "standard_deviation", "sigma"),
    "count": ("n", "count", "n_cuts", "repeats"),
    "exposure_s": ("exposure", "exposure_time", "t_exp", "duration"),
    "energy_j": ("energy", "total_energy"),
    "power_w": ("power", "laser_power", "watts", "wattage"),
    "scan_time_ms": ("scan_time", "scanning_time", "scan_period", "t_s", "scan"),
    "length_mm": ("length", "line_length", "scan_length", "incision_length", "cut_length"),
    "pulse_s": ("pulse", "pulse_duration", "pulse_length", "pulse_width"),
    "duty": ("duty", "duty_cycle"),
    "mode": ("mode", "delivery_mode", "laser_mode", "delivery"),
    "tissue": ("tissue", "tissue_type", "tissue_name", "material"),
    "laser": ("laser",),
}
"""For each of our columns, its names without a unit, the likeliest first."""
UNITS = {ours: ours.rpartition("_")[2] for ours in NAMES if "_" in ours} | {"duty": "fraction"}


def column_for(table: Table, ours: str) -> str | None:
    name = table.find(*NAMES[ours])
    if name is None and ours == "power_w":  # Nothing else about a cut is in watts.
        in_watts = [name for name in table.names if table.unit(name) in ("w", "mw")]
        return in_watts[0] if len(in_watts) == 1 else None
    # `laser_W` names no laser, and a bare `scan` more likely numbers the scans than times them.
    if name and (ours in LABELS if table.unit(name) else table.stem(name) == "scan"):
        return None
    return name


def unread_columns(table: Table) -> list[str]:
    read = {table.stem(name) for ours in NAMES if (name := column_for(table, ours))}
    read |= {f"{stem}_unit" for stem in read} | {"unit", "units"}
    return [name for name in table.names if table.stem(name) not in read]
