"""Logs of NDI trackers, in which a missing pose looks like a position."""

import re
from dataclasses import replace

import numpy as np

from trocar.formats.tables.names import unique
from trocar.formats.tables.pose_names import pose_columns
from trocar.formats.tables.poses import quaternions_of, unstacked
from trocar.formats.tables.table import Table
from trocar.formats.tables.times import past_midnight

_PORT = re.compile("port ", re.IGNORECASE)
_POSE = ("Tx", "Ty", "Tz", "Error", "Q0", "Qx", "Qy", "Qz", "Rx", "Ry", "Rz")
_CLOCK_S = {("hour", "hours"): 3600, ("minute", "minutes"): 60, ("second", "seconds"): 1}


def with_tracker_conventions(table: Table) -> Table:
    """Empty the poses that a tracker did not see. Any other table comes back as it is."""
    if table.find("tx") and table.find("state") and any(map(_PORT.match, table.names)):
        return _with_quaternions(_ndi_track(table))
    return _with_clock(_without_zero_poses(unstacked(table)))


def _ndi_track(table: Table) -> Table:
    """The names that repeat for each tool and marker become `tool1_Tx_mm` and `tool1_marker2_Tx_mm`."""
    names, states = [], {}
    prefix, state, tool, marker = "", "", 0, -1
    for given in table.names:
        name = re.sub(r"#\d+$", "", given)
        name = name.capitalize() if name.capitalize() in ("State", *_POSE) else name
        if _PORT.match(name):
            tool, marker, name = tool + 1, -1, "Port"
            prefix, state = f"tool{tool}_", ""
        elif name == "State":
            marker, state = marker + 1, given
            prefix = f"tool{tool}_marker{marker}_" if marker else prefix
        elif name in _POSE and state:
            states[given] = state
            name += {"Q": "", "R": "_deg"}.get(name[0], "_mm")
        names.append(name if tool == 1 and name.startswith("Time") else prefix + name)
    seen = {state: np.char.lower(table.text(state)) == "ok" for state in set(states.values())}
    table = table.with_columns(
        {name: np.where(seen[state], table.numbers([name])[:, 0], np.nan) for name, state in states.items()}
    )
    return replace(table, cells=table.cells.rename(dict(zip(table.names, unique(names), strict=True))))


def _with_quaternions(table: Table) -> Table:
    """NDI's Euler angles turn about z, then the new y, then the newest x."""
    for tool in [name.removesuffix("Rz_deg") for name in table.names if name.endswith("_Rz_deg")]:
        angles = table.numbers([f"{tool}R{axis}_deg" for axis in "zyx"], "rad")
        names = [f"{tool}Q{component}" for component in "0xyz"]
        table = table.with_columns(dict(zip(names, quaternions_of(angles, "ZYX").T, strict=True)))
    return table


def _without_zero_poses(table: Table) -> Table:
    """No rotation has a quaternion of zeros, so a position and quaternion that are all zero are no pose."""
    for found in pose_columns(table):
        names = [*found.position, *found.rotation]
        if found.form != "quaternion":
            continue
        pose = table.numbers(names)
        if (missing := (pose == 0).all(axis=1)).any():
            pose[missing] = np.nan
            note = f"Poses of {found.name} that are all zeros were taken as missing: {missing.sum()}."
            table = table.with_columns(dict(zip(names, pose.T, strict=True)), note)
    return table


def _with_clock(table: Table) -> Table:
    """Add `time_s` where the time of day is spread over columns, as in NDI's sample program."""
    parts = {name: scale for stems, scale in _CLOCK_S.items() if (name := table.find(*stems))}
    if len(parts) < len(_CLOCK_S) or table.find("time", "t"):
        return table
    clock_s = table.numbers(list(parts)) @ np.array(list(parts.values()), dtype=float)
    if fraction := table.find("ms", "millisecond", "milliseconds"):
        clock_s += table.numbers([fraction])[:, 0] / 1e3
    return table.with_columns({"time_s": past_midnight(clock_s)})
