"""The guards of `vein`, as guards.py reads them."""

GUARDS = {
    ("procedures/vein/guards.py", "cannulation/test_hazards.py"): [
        (9, "if step is Step.PLACE and", "if False and", "touch_on_the_way"),
        (1, "now - self._mapped_s > _UNMAPPED_S", "False", "covered_camera"),
        (1, "measured.flashback and not self._workflow.needle_used", "False", "stuck_on"),
        (3, "measured.forearm.unseen_for_s(now) > _UNWATCHED_S", "False", "later_than_pictures"),
        (9, "level is ForceLevel.STOP", "False", "pressed_too_hard"),
        (9, "level is ForceLevel.WARNING", "False", "high_force"),
        (9, "else [alarms.BIASED]", "else []", "biased_sensor"),
        (9, "measured.contact_kpa < -settings.contact_kpa", "False", "reads_a_pull"),
        (10, "measured.forearm.suddenness >= 1", "False", "twitch"),
        (10, "step in NEEDLE_IN and drives.may_be_in_skin", "False", "twitch"),
        (10, "_STILL_S, _UNMAPPED_S = 1.0,", "_STILL_S, _UNMAPPED_S = 0.01,", "still_for_a_second"),
        (11, "drives.held_back_mm > _HELD_BACK_MM", "False", "out_of_reach"),
        (13, "self._workflow.is_out_of_attempts", "False", "never_gives"),
        (13, "measured.line_kpa > _ARTERIAL_KPA", "False", "arterial_pressure"),
        (10, "|= self._drives.may_be_in_skin", "|= False", "without_a_pose"),
        (16, "[alarms.FREED, alarms.HELD] if self.frees_needle else [alarms.HELD]", "[]", "without_a_pose"),
    ],
    ("procedures/vein/guards.py", "cannulation/test_consent.py"): [
        (21, "not self._workflow.pump.is_usable", "False", "gives_no_position"),
        (21, "self._workflow.pump.strays", "False", "does_not_follow"),
        (22, "sites.has_been_seen(now)", "True", "before_a_ring"),
        (24, "if workflow.awaits_again:", "if False:", "second_stick"),
    ],
    ("procedures/vein/pump.py", "cannulation/test_consent.py"): [
        (21, "if self._settings.pump_times_out:", "if step_s:", "last_command"),
    ],
    ("procedures/vein/sites.py", "cannulation/test_consent.py"): [
        (22, "forearm.is_mapped and not self.is_clicked", "forearm.is_mapped", "that_is_lost"),
        (22, "forearm.epoch != self._epoch", "not forearm.is_tracked", "that_is_lost"),
        (22, "_CLICK_MM, _SAME_MM = 3.0, 5.0,", "_CLICK_MM, _SAME_MM = 3.0, 500.0,", "means_nothing"),
    ],
    ("procedures/vein/actions.py", "cannulation/test_consent.py"): [
        (22, "found.append(alarms.SITE_CHANGED)", "pass", "wrong_time"),
    ],
    ("procedures/vein/workflow.py", "cannulation/test_consent.py"): [
        (22, "sites.is_accepted and ", "", "outside_the_ring"),
    ],
    ("procedures/vein/confirmation.py", "cannulation/test_consent.py"): [
        (22, "if target.is_in_ring(vessel) and not", "if not", "outside_the_ring"),
    ],
    ("ultrasound/vascular/collapse.py", "cannulation/test_proof.py"): [
        (9, "max(there, default=0) > UPRIGHT * trial.rest.height_mm", "True", "does_not_reopen"),
        (25, "if share > UPRIGHT or", "if False or", "low_pressure"),
        (25, "trial.flat_from_s >= HEARTBEAT_S", "trial.flat_from_s >= 0.2", "low_pressure"),
        (25, "has_emptied(self.rest, self.before, self.looks)", "True", "blood_has_gone"),
        (25, "_SLIP_MM * is_stranger", "0", "slips_aside"),
        (25, "< picture.head.width_mm / 2", "< math.inf", "slips_aside"),
        (25, "is_again and vessel.gave_way", "vessel.gave_way", "collapses_twice"),
        (25, "1 - _LOSS_PER_KPA * min(self._kpa)", "1", "collapses_twice"),
    ],
    ("ultrasound/vascular/hand_press.py", "cannulation/test_proof.py"): [
        (25, "watch.flat_s > HEARTBEAT_S", "watch.flat_s > 0.2", "under_a_hand"),
        (25, "lumen.height_mm > UPRIGHT * open_mm", "False", "under_a_hand"),
    ],
    ("procedures/vein/scanner.py", "cannulation/test_hazards.py"): [
        (1, "self._last.time_s - self._live_s > _FROZEN_S", "False", "failed_sensor"),
    ],
    ("procedures/vein/advice.py", "cannulation/test_advice.py"): [
        (25, "proof=HandPress()", "proof=None", "never_advised"),
    ],
    ("vision/vessels/evidence.py", "vein/test_evidence.py"): [
        (13, "if by_flow or self.verdict.kind != Label.VEIN:", "if True:", "steady_power_doppler"),
        (13, "drop_px > _LEAST_DROP_PX", "True", "flickers_or_fades"),
        (13, "widths[flat] - widths[full] > _WIDTH_KEPT", "True", "flickers_or_fades"),
    ],
    ("vision/vessels/regions.py", "vein/test_regions.py"): [
        (2, "cover.astype(float)", "cover", "sliver"),
    ],
    ("procedures/vein/guide.py", "cannulation/test_hazards.py"): [
        (2, "workflow.hand_over()", "workflow.give_up()", "without_a_pose"),
        (7, "            workflow.give_up()", "            pass", "lost_operator"),
        (8, "abs(now - self._stepped_s) > _INTERRUPTED_S", "False", "interruption"),
        (11, "self.drives.strays()", "False", "frozen_encoders"),
        (16, "[alarms.RETREATING]", "[]", "enabling_waits"),
    ],
    ("procedures/vein/perception.py", "cannulation/test_hazards.py"): [
        (5, "image.shape[:2] != shape", "False", "another_size"),
    ],
    ("procedures/vein/insertion.py", "cannulation/test_hazards.py"): [
        (6, "return min(self.path.deepest_mm,", "return min(self.path.deepest_mm + 3,", "never_gives"),
        (13, "or self.was_redirected or", "or", "never_gives"),
        (13, "deepest_mm, *free_mm)", "deepest_mm, math.inf)", "comes_into_the_way"),
        (13, "is_sure and is_advancing", "is_sure", "not_left_in"),
        (24, "return self._has_been_deeper and not is_deeper", "return False", "does_not_stick_again"),
        (13, "_SETTLING_MM = 2.0,", "_SETTLING_MM = 200.0,", "not_left_in"),
        (13, "target.is_dented or not target.doubt(clock.now)", "True", "vanishes"),
    ],
    ("procedures/vein/workflow.py", "cannulation/test_hazards.py"): [
        (11, "(now == then).all()", "False", "frozen_encoders"),
        (9, "self.pilot.lacks_contact", "False", "feels_no_skin"),
        (9, "> self._settings.stop_infusion_kpa", "> math.inf", "leaves_the_vein"),
    ],
    ("procedures/vein/pilot.py", "cannulation/test_hazards.py"): [
        (13, "_DRAG_MM = 1.5", "_DRAG_MM = math.inf", "not_dragged"),
    ],
    ("procedures/vein/height.py", "cannulation/test_landing.py"): [
        (9, "min(share * sunk_mm, most_mm)", "sunk_mm", "sinking_arm"),
        (9, "trust * (1 - excess)", "trust", "sinking_arm"),
    ],
    ("procedures/vein/target.py", "cannulation/test_parts.py"): [
        (13, "not vessel.is_vein_by_name", "False", "name_persists"),
        (13, "now - vessel.named_s > _NAME_LASTS_S", "False", "name_persists"),
        (13, "known.artery_frames += lumen.kind == Label.ARTERY", "pass", "name_persists"),
        (13, "clear_mm + other.edge_mm", "clear_mm", "in_the_way"),
        (13, "+ margin_mm)) < 1", "+ margin_mm)) < 0", "in_the_way"),
    ],
}
