"""The guards of `vein`, as guards.py reads them."""

GUARDS = {
    ("procedures/vein/guards.py", "cannulation/test_hazards.py"): [
        (1, "now - self._mapped_s > _UNMAPPED_S", "False", "covered_camera"),
        (1, "senses.flashback and not self._workflow.needle_used", "False", "stuck_on"),
        (3, "senses.arm.unseen_for_s(now) > _UNWATCHED_S", "False", "later_than_pictures"),
        (9, "if load > 1", "if load > math.inf", "pressed_too_hard"),
        (9, "load > _WARNING_SHARE", "False", "high_force"),
        (9, "else [alarms.BIASED]", "else []", "biased_sensor"),
        (10, "senses.arm.suddenness >= 1", "False", "twitch"),
        (10, "step in NEEDLE_IN and drives.tip_depth_mm > 0", "False", "twitch"),
        (10, "_STILL_S, _UNMAPPED_S = 1.0,", "_STILL_S, _UNMAPPED_S = 0.01,", "twitch"),
        (11, "drives.held_back_mm > _HELD_BACK_MM", "False", "out_of_reach"),
        (13, "self._workflow.attempts >= self._settings.max_attempts", "False", "never_gives"),
        (13, "senses.line_kpa > _ARTERIAL_KPA", "False", "arterial_pressure"),
        (16, "step in AT_REST and drives.tip_depth_mm > 0", "False", "without_a_pose"),
    ],
    ("procedures/vein/guide.py", "cannulation/test_hazards.py"): [
        (2, "workflow.hand_over()", "workflow.give_up()", "without_a_pose"),
        (7, "            workflow.give_up()", "            pass", "lost_operator"),
        (11, "self.drives.strays()", "False", "frozen_encoders"),
        (16, "[alarms.RETREATING]", "[]", "enabling_waits"),
    ],
    ("procedures/vein/perception.py", "cannulation/test_hazards.py"): [
        (5, "image.shape[:2] != shape", "False", "another_size"),
    ],
    ("procedures/vein/workflow.py", "cannulation/test_hazards.py"): [
        (6, "return min(self._path.deepest_mm,", "return min(self._path.deepest_mm + 3,", "never_gives"),
        (13, "self.target.free_to_mm(vessel, self.pilot.offset_mm[0])", "math.inf", "comes_into_the_way"),
        (9, "self.pilot.lacks_contact", "False", "feels_no_skin"),
        (9, "> self._settings.stop_infusion_kpa", "> math.inf", "leaves_the_vein"),
        (13, "target.is_dented or not target.doubt(self._now)", "True", "vanishes"),
    ],
    ("procedures/vein/pilot.py", "cannulation/test_hazards.py"): [
        (13, "_DRAG_MM = 1.5", "_DRAG_MM = math.inf", "not_dragged"),
    ],
    ("procedures/vein/target.py", "cannulation/test_parts.py"): [
        (13, "vessel.vein_frames < _NAMED_FRAMES", "False", "name_persists"),
        (13, "now - vessel.named_s > _NAME_LASTS_S", "False", "name_persists"),
        (13, "known.artery_frames += lumen.kind == Label.ARTERY", "pass", "name_persists"),
        (13, "+ margin_mm)) < 1", "+ margin_mm)) < 0", "in_the_way"),
    ],
}
