"""Columns that say whether a tracker saw its tool. A held or made-up pose looks like any other."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from trocar.core.arrays import Bools
from trocar.formats.tables.signals import is_bookkeeping
from trocar.formats.tables.table import Table

_SEEN = {
    "valid",
    "validity",
    "visible",
    "visibility",
    "tracked",
    "tracking",
    "found",
    "detected",
    "seen",
    "ok",
}
_UNSEEN = {"invalid", "missing", "occluded", "lost", "hidden", "dropout"}
_STATUS = {"status", "state"}
_FILLERS = {"is", "was", "flag", "transform", "tracker", "data", "code"}
_OTHER_SUBJECTS = {"utc", "time", "gps", "clock", "sync", "battery", "laser", "motor", "button", "packets"}
_GOOD = re.compile(r"|ok|valid|visible|tracked|tracking|enabled|good|seen|found|in.?view|normal")
_BAD = re.compile(
    r"miss|out.?of|^oo[vr]$|invalid|lost|occlu|hidden|invisible|untracked|too.?few|disabled|fail|^bad|stale"
    r"|^error|time.?out|^no[t_ ]|^nok$|off.?angle|interference"
)
_COMMAND = re.compile("cmd|command|desired|setpoint")
_TRUTHS = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0, "-1": 0}
_MATRIX_NUMBERS = 12
_MOST_CODES = 16


def without_flagged(table: Table, *, is_log: bool = False) -> Table:
    """Empty what a status or validity column disowns, and say on how many rows.

    `is_log` says that it is a log of measurements, though it may have neither times nor named poses.
    """
    grouped = [name for group in table.groups for name in group.columns.values()]
    subjects = {
        name: subject
        for name in table.names
        if (subject := _subject(name)) is not None
        and name not in grouped
        and table.cells[name].n_unique() <= _MOST_CODES
    }
    result = table
    for flag, names in _scopes(table, subjects, grouped, is_log).items():
        flagged, unknown = _judged(table, flag, names)
        notes = []
        if (count := np.sum(flagged & ~_in_all(table, [pl.col(name).is_null() for name in names]))) > 0:
            emptied = [pl.when(pl.Series(~flagged)).then(pl.col(name)) for name in names]
            result = replace(result, cells=result.cells.with_columns(emptied), unflagged=table)
            shown = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
            notes.append(
                f"Column {flag} marks {count} row(s) as not measured; there {shown} count as missing."
            )
        if unknown:
            notes.append(
                f"It is not known what {', '.join(unknown[:5])} means in column {flag}; such rows are used."
            )
        result = replace(result, notes=list(dict.fromkeys([*result.notes, *notes])))
    return result


def _in_all(table: Table, tests: list[pl.Expr]) -> Bools:
    return table.cells.select(pl.all_horizontal(tests)).to_series().to_numpy()


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _subject(name: str) -> set[str] | None:
    """The words that say whose flag a column is: `probe` for `ProbeStatus`. None if it is no flag."""
    words, marks = _words(name), _SEEN | _UNSEEN | _STATUS
    return words - marks - _FILLERS if words & marks else None


def _scopes(
    table: Table, subjects: dict[str, set[str]], grouped: list[str], is_log: bool
) -> dict[str, list[str]]:
    """A flag speaks for the columns named like it; else for the poses; else for all of a log's numbers."""
    if not subjects:
        return {}
    measured = [
        name
        for name in table.numeric_names
        if name not in subjects and name != table.time_name and not is_bookkeeping(table, name)
    ]
    grouped = [name for name in grouped if name in measured and not _COMMAND.search(table.stem(name))]
    is_log |= table.time_name is not None or len(measured) >= _MATRIX_NUMBERS
    named = {flag: [n for n in measured if words and words <= _words(n)] for flag, words in subjects.items()}
    scopes = {}
    for flag, words in subjects.items():
        # `tool1_state` leaves `tool1_marker2_x` to `tool1_marker2_state`.
        claimed = {name for other, more in subjects.items() if more > words for name in named[other]}
        general = [] if words & _OTHER_SUBJECTS else grouped or measured * is_log
        if names := [name for name in named[flag] or general if name not in claimed]:
            scopes[flag] = names
    return scopes


def _judged(table: Table, flag: str, names: list[str]) -> tuple[Bools, list[str]]:
    """The flagged rows, and the codes that mean nothing known."""
    spelt = table.cells[flag].cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    spelt = spelt.str.replace(r"[.,]0+$", "")
    codes, rows = spelt.unique().sort().to_list(), spelt.rank("dense").to_numpy().astype(int) - 1
    words = _words(flag)
    is_truth = all(code in _TRUTHS for code in codes if code)
    if is_truth and ((words & (_SEEN | _UNSEEN) and not words & _STATUS) or {*codes} & {"true", "false"}):
        bad = [_TRUTHS.get(code) == bool(words & _UNSEEN) for code in codes]
        return np.array(bad)[rows], []
    zero_is_bad = bool(words & _SEEN) and not words & _STATUS
    flagged = np.array([bool(_BAD.search(code)) or (zero_is_bad and code == "0") for code in codes])[rows]
    unclear = [index for index, code in enumerate(codes) if not (_BAD.search(code) or _GOOD.fullmatch(code))]
    if len(codes) < 2 or not ("status" in words or "ok" in codes):
        return flagged, []
    # Vendors differ on whether 0 is good. A tracker that has lost its tool repeats one pose, or none.
    held = _in_all(table, [pl.col(name).eq_missing(pl.col(name).shift()) for name in names])
    held = held | np.concatenate([held[1:], [False]])
    shares = np.bincount(rows, held) / np.bincount(rows)
    frozen = [index for index in unclear if shares[index] > 0.9 and shares.min() < 0.5]
    unknown = [codes[index] for index in unclear if index not in frozen]
    return flagged | np.isin(rows, frozen), unknown if len(unknown) + len(codes) - len(unclear) > 1 else []
