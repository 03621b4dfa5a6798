"""What the gauge tells the operator."""

import re

from trocar.core.alarms import Alarm, Severity
from trocar.core.wording import words_and_unit
from trocar.models.ablation import Setting

_SETTING = re.compile(rf"(?<!--set )\b({'|'.join(name for name in Setting.model_fields if '_' in name)})\b")
_RANGE = re.compile(r"(\w+) (\S+) is outside the calibration, which (.*)")

THRESHOLD = Alarm(
    Severity.PAUSE,
    "threshold",
    "The cut may be as deep as the safety threshold",
    "Release the footswitch. Measure the depth, or press New site",
)
NEAR_THRESHOLD = Alarm(
    Severity.WARNING, "near-threshold", "The cut is nearing the safety threshold", "Release the footswitch"
)
RANGE = Alarm(
    Severity.PAUSE,
    "exposure-range",
    "The cut has had the longest exposure that the calibration covers",
    "Release the footswitch. Draw a shorter path or raise the power to cut deeper, or press New site",
)
TARGET = Alarm(Severity.NOTICE, "target", "The cut has reached its target", "Release the footswitch")
PAST_TARGET = Alarm(
    Severity.WARNING,
    "past-target",
    "The cut is well past its target",
    "Cut no further here. Check the depth, then press New site",
)
OFF_MAP = Alarm(
    Severity.PAUSE,
    "path-off-map",
    "The path has left the mapped part of this site",
    "Draw it again, or press New site",
)
HELD = Alarm(
    Severity.NOTICE, "pedal-held", "The footswitch is already down", "Release it, then press to fire"
)
UNCERTAIN = Alarm(
    Severity.NOTICE,
    "dose-uncertain",
    "The footswitch was silent while the laser could fire, so the depth is uncertain",
    "Go by the upper bound, or press New site",
)
POWER_LOST = Alarm(
    Severity.PAUSE,
    "power-lost",
    "The laser no longer reports its power",
    "Check its cable, then press Enable",
)
TISSUE_LOST = Alarm(
    Severity.PAUSE,
    "tissue-lost",
    "The tissue's position is no longer known",
    "Clear the tracker's view of it, then press Enable",
)
UNKNOWN_DEPTH = Alarm(
    Severity.PAUSE,
    "threshold",
    "The depth here is unknown, since the beam was on outside the calibration",
    "Release the footswitch, move to uncut tissue and press New site",
)
DISAGREES = Alarm(
    Severity.WARNING,
    "measurement",
    "A measured depth is far from the estimate, and the deeper of the two is shown",
    "Check the probe and the tissue, then measure again",
)


def uncalibrated(reason: str) -> Alarm:
    remedy = "Enter a value that it covers, or turn the laser's knob to one. Then press Enable"
    if not _RANGE.fullmatch(reason):
        remedy = "Change the setting, or calibrate for it"
    return Alarm(
        Severity.PAUSE, "setting-range", f"The setting is not calibrated: {in_words(reason)}", remedy
    )


def uncovered(conditions: str) -> Alarm:
    cause = f"The calibration does not cover {conditions}. The bounds are wider for that"
    return Alarm(Severity.NOTICE, "uncovered", cause, "Cut a little, then measure the depth")


def out_of_view(steered: bool) -> Alarm:
    remedy = "Draw it again" if steered else "Widen the video's view, or correct its width in the rig file"
    return Alarm(Severity.PAUSE, "path-out-of-view", "The path runs outside the video", remedy)


def unreadable_surface(reason: str) -> Alarm:
    return Alarm(
        Severity.PAUSE, "surface", f"The surface cannot be used: {reason}", "Set the camera to send distances"
    )


def out_of_reach(reach_mm: float, *, by_threshold: bool) -> Alarm:
    limit, remedy = "The safety threshold", "Measure the depth on the way, or enter a lower Target"
    if not by_threshold:
        limit = "The calibration's longest exposure"
        remedy = "Draw a shorter path, or enter a higher Power or a lower Target"
    cause = f"{limit} will end this cut at about {reach_mm:.2f} mm, short of its target"
    return Alarm(Severity.NOTICE, "target-out-of-reach", cause, remedy)


def refused(reason: str, remedy: str) -> Alarm:
    return Alarm(Severity.WARNING, "refused", f"Not done: {in_words(reason)}", remedy)


def in_words(reason: str) -> str:
    """The model names a setting as a table's column does."""
    if found := _RANGE.fullmatch(reason):
        name, unit = words_and_unit(found[1])
        return (
            f"the {name} is {found[2]} {unit}".strip() + f", and the calibration {found[3]} {unit}".rstrip()
        )
    return _SETTING.sub(lambda key: f"the {words_and_unit(key[0])[0]}", reason)
