"""The guards of `resection`, as guards.py reads them."""

_CUTTING, _REVIEW = "resection/test_cutting.py", "resection/test_review.py"

GUARDS = {
    ("procedures/resection/guide.py", _CUTTING): [
        (16, "(self._is_armed or not cutter.pedal_is_down)", "True", "held_footswitch"),
        (4, "Stage.CUT and self._is_armed and cutter.pedal_is_down", "Stage.CUT", "off_with_the_footswitch"),
    ],
    ("procedures/resection/cutter.py", _CUTTING): [
        (1, "now - self.fibre.time_s > OLDEST_POSE_S", "False", "needs_the_tool_on_its_path"),
        (6, "self._room_mm(now, self.fibre, crater, limit_mm) > 0", "True", "needs_the_tool_on_its_path"),
        (11, "if not self.is_on_path:", "if False:", "needs_the_tool_on_its_path"),
    ],
    ("procedures/resection/cutting.py", _CUTTING): [
        (12, 'tool.get("tool.in_doubt")', "False", "needs_the_tool_on_its_path"),
        (25, "now - self._since_s > _PATIENCE_S", "False", "unless_the_crater_was_seen"),
    ],
    ("procedures/resection/excavation.py", _CUTTING): [
        (23, "math.dist(slide_mm, known_mm) > most_mm", "False", "corrects_the_gauge"),
        (25, "< _SEEN_SHARE", "< 0", "corrects_the_gauge"),
    ],
    ("procedures/resection/ports.py", _CUTTING): [
        (1, "kind=Kind.IMAGE, frozen_after_s=0.0", "kind=Kind.IMAGE", "unless_the_crater_was_seen"),
    ],
    ("procedures/resection/workflow.py", _CUTTING): [
        (9, "[] if tool.is_clear else", "[] if True else", "neither_instrument"),
        (9, "not self.instruments.probe.is_clear", "False", "neither_instrument"),
        (9, "cutting.is_too_near()", "False", "about_to_touch"),
    ],
    ("procedures/resection/workflow.py", _REVIEW): [
        (22, "value not in (None, self.review.revision)", "False", "only_what_was_shown"),
        (23, "self.cutting.excavation.can_check_place()", "True", "marker_that_slips"),
        (22, "self.stage is not Stage.REVIEW", "False", "only_what_was_shown"),
    ],
    ("procedures/resection/prescription.py", _REVIEW): [
        (
            13,
            "np.minimum(self.vessel_mm, DEEPEST_MM)",
            "np.full(self.vessel_mm.shape, DEEPEST_MM)",
            "clearance",
        ),
        (13, "in self.keep_outs_mm:", "in ():", "clearance"),
    ],
    ("ultrasound/superficial.py", _REVIEW): [
        (25, "np.where(seen, fluid_mm, 0.0)", "fluid_mm", "has_not_seen"),
    ],
}
