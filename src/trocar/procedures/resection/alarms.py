"""What a resection tells the operator, besides what its parts do."""

from trocar.core.alarms import Alarm, Severity

ORGAN_LOST = Alarm(
    Severity.PAUSE,
    "organ-lost",
    "Where the organ lies is not known",
    "Check the breathing sensor and the organ's marker, then press Enable",
)
TOOL_IN_THE_WAY = Alarm(
    Severity.PAUSE,
    "tool-in-the-way",
    "The tool is in the probe's way",
    "Withdraw the tool, then press Enable",
)
PROBE_IN_THE_WAY = Alarm(
    Severity.PAUSE,
    "probe-in-the-way",
    "The probe is in the tool's way",
    "Move the arm clear, then press Enable",
)
TOO_NEAR = Alarm(
    Severity.PAUSE,
    "too-near",
    "The fibre's tip is about to touch the organ",
    "Check the tool's holder and the patient's place, then press Enable",
)
TOOL_CHANGED = Alarm(
    Severity.PAUSE,
    "tool-changed",
    "The tool has changed while it was cutting",
    "Inspect it. To carry on with the change learned, press Enable",
)
OFF_PATH = Alarm(
    Severity.PAUSE,
    "off-path",
    "The tool cannot keep to its path",
    "Inspect the tool and its tracker, then press Enable",
)
UNSEEN = Alarm(
    Severity.PAUSE,
    "unseen",
    "The site cannot be measured",
    "Clear the view of smoke, blood and instruments, then press Enable",
)
DISPLACED = Alarm(
    Severity.PAUSE,
    "displaced",
    "The crater is not where it was cut: the marker, the camera or the tracker has moved",
    "Put it back, then press Enable",
)
DISAGREES = Alarm(
    Severity.WARNING,
    "measurement",
    "The measured crater is far from the estimate, and the deeper of the two is used",
    "Check the crater for fluid, and the laser's power",
)
HELD = Alarm(
    Severity.NOTICE, "pedal-held", "The footswitch is already down", "Release it, then press to fire"
)
NO_LESION = Alarm(
    Severity.WARNING,
    "no-lesion",
    "No lesion is outlined",
    "Point to it in the view from above, paint it, or press Scan again",
)


OUTDATED = Alarm(
    Severity.NOTICE,
    "outdated",
    "The organ's marker may have slipped since the scan, so the site is scanned afresh",
    "Check the new outline and the keep-outs",
)
NO_PICTURE = Alarm(
    Severity.WARNING,
    "no-picture",
    "The ultrasound scanner sends no picture",
    "Unfreeze it, and check its link",
)


def spared(share: float) -> Alarm:
    cause = f"{share:.0%} of the outline is too near a vessel, a keep-out or unscanned tissue, and will stay"
    return Alarm(Severity.WARNING, "spared", cause, "Correct the outline, or press Scan again")


def unfinished(share: float) -> Alarm:
    cause = f"By the gauge, {share:.0%} of the outline is still in place"
    return Alarm(
        Severity.WARNING, "unfinished", cause, "Check the last scan, and remove the rest by other means"
    )


def refused(reason: str) -> Alarm:
    return Alarm(Severity.WARNING, "refused", f"Not done: {reason}", "Nothing has changed")
