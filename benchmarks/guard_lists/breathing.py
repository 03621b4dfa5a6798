"""The guards of `breathing`, as guards.py reads them."""

GUARDS = {
    ("models/respiration/cycle.py", "breathing/test_guide.py"): [
        (10, "self.alarms.append(JOLT)", "pass", "sudden_trouble"),
        (14, "self.alarms.append(SLIPPED)", "pass", "after_a_slip"),
        (14, "self.alarms.append(APNOEA)", "pass", "leaves_the_pattern"),
        (14, "self.alarms.append(BEYOND)", "pass", "leaves_the_pattern"),
    ],
    ("models/respiration/cycle.py", "breathing/test_coughs.py"): [
        (10, "_jerked(state, time_s, features) or ", "", "quick_uneven"),
    ],
    ("models/respiration/margins.py", "breathing/test_tracking.py"): [
        (14, " + beyond_mm**2", "", "beyond_the_calibration"),
    ],
    ("models/respiration/margins.py", "breathing/test_live_and_batch.py"): [
        (14, "features[row]) * state[_MM_PER_UNIT]", "features[row]) * 0.0", "holds_a_slip"),
    ],
    ("models/respiration/margins.py", "breathing/test_trust.py"): [
        (23, " + disputed_mm", "", "has_not_believed"),
    ],
    ("procedures/breathing/verification.py", "breathing/test_trust.py"): [
        (23, "UNCHECKED if self._anchor_mm is None", "UNCHECKED if False", "before_the_first_fix"),
        (23, "if agrees:", "if True:", "further_over"),
        (23, "fix.miss_mm > max(self._tolerance_mm, radius_mm)", "False", "during_a_run"),
        (15, "and self._is_far(fix.position_mm)", "and False", "wrong_frame"),
    ],
    ("procedures/breathing/guide.py", "breathing/test_trust.py"): [
        (23, "> self._settings.max_fix_age_s", "> 1e9", "last_fix_is_old"),
    ],
    ("procedures/breathing/sight.py", "breathing/test_pictures.py"): [
        (25, " + self._offset.offset_mm", "", "error_of_a_click"),
        (25, "if self._has_agreed and miss_mm >", "if False and miss_mm >", "look_alike"),
        (5, "elif wanted_px and", "elif False and", "another_size"),
        (3, "time_s=sample.time_s + self._calibration.lag_s", "time_s=sample.time_s", "videos_lag"),
        (23, "0.0 if is_recent or", "0.0 if True or", "across_the_plane_is_allowed"),
    ],
    ("procedures/breathing/off_plane.py", "breathing/test_pictures.py"): [
        (23, "missed_mm if missed_mm > AGREEING_MM else 0.0", "0.0", "though_the_pictures_agree"),
    ],
    ("procedures/breathing/tracked_needle.py", "breathing/test_needle.py"): [
        (2, "_HIDDEN if self._is_in_use", "_HIDDEN if False", "hidden_needle"),
        (22, "ahead_mm) > self._tolerance_mm", "ahead_mm) > 1e9", "would_miss"),
    ],
    ("procedures/breathing/interface.py", "breathing/test_guide.py"): [
        (22, ", ge=-1e5, le=1e5", "", "a_bad_one"),
    ],
    ("models/respiration/forecast.py", "breathing/test_commands.py"): [
        (15, "if _COORDINATE.fullmatch(table.stem(name))", "", "only_lengths"),
    ],
    ("console/panels/breathing.js", "console/test_breathing_panel.py"): [
        (22, "readings = editing ?", "readings = false ?", "not_in_force"),
    ],
}
