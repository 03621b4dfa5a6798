"""The guards of `breathing`, as guards.py reads them."""

GUARDS = {
    ("procedures/breathing/cycle.py", "breathing/test_guide.py"): [
        (10, "self.alarms.append(JOLT)", "pass", "sudden_trouble"),
        (14, "self.alarms.append(SLIPPED)", "pass", "after_a_slip"),
        (14, "self.alarms.append(APNOEA)", "pass", "leaves_the_pattern"),
        (14, "self.alarms.append(BEYOND)", "pass", "leaves_the_pattern"),
    ],
    ("procedures/breathing/doubts.py", "breathing/test_tracking.py"): [
        (14, " + beyond_mm**2", "", "beyond_the_calibration"),
    ],
    ("procedures/breathing/doubts.py", "breathing/test_live_and_batch.py"): [
        (14, "features[row]) * state[_MM_PER_UNIT]", "features[row]) * 0.0", "holds_a_slip"),
    ],
    ("procedures/breathing/doubts.py", "breathing/test_trust.py"): [
        (23, " + disputed_mm", "", "has_not_believed"),
    ],
    ("procedures/breathing/trust.py", "breathing/test_trust.py"): [
        (23, "UNCHECKED if self._anchor_mm is None", "UNCHECKED if False", "before_the_first_fix"),
        (23, "if agrees:", "if True:", "further_over"),
        (23, "fix.miss_mm > max(self._tolerance_mm, radius_mm)", "False", "during_a_run"),
        (15, "and self._is_far(fix.position_mm)", "and False", "wrong_frame"),
    ],
    ("procedures/breathing/guide.py", "breathing/test_trust.py"): [
        (23, "> self._settings.max_fix_age_s", "> 1e9", "last_fix_is_old"),
    ],
    ("procedures/breathing/guide.py", "breathing/test_guide.py"): [
        (22, "if self._bad_entry else", "if False else", "a_bad_one"),
    ],
    ("procedures/breathing/forecast.py", "breathing/test_commands.py"): [
        (15, "if _COORDINATE.fullmatch(table.stem(name))", "", "only_lengths"),
    ],
    ("console/panels/breathing.js", "console/test_breathing_panel.py"): [
        (22, "readings = editing ?", "readings = false ?", "not_in_force"),
    ],
}
