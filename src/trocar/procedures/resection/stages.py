"""The stages of a resection."""

from enum import IntEnum


class Stage(IntEnum):
    """The numbers are those of the output `stage`."""

    BRING_PROBE = 0
    SCAN = 1
    OUTLINE = 2
    REVIEW = 3
    BRING_TOOL = 4
    STAND_ASIDE = 5
    MEASURE = 6
    PLAN = 7
    CUT = 8
    DONE = 9

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", " ")


WITH_TOOL = (Stage.STAND_ASIDE, Stage.MEASURE, Stage.PLAN, Stage.CUT)
PROMPTS = {
    Stage.BRING_PROBE: "Withdraw the tool, and bring the probe to hover over the site",
    Stage.SCAN: "The probe sweeps the site",
    Stage.OUTLINE: "Building the volume",
    Stage.REVIEW: "Check the outline and the margin, then press Accept",
    Stage.BRING_TOOL: "Move the arm clear, and put the tool in its holder",
    Stage.STAND_ASIDE: "The tool stands aside",
    Stage.MEASURE: "Measuring the surface",
    Stage.PLAN: "Planning the next layer",
    Stage.CUT: "Hold the footswitch down",
    Stage.DONE: "The resection has ended",
}
