"""The guards of `breathing`, as guards.py reads them."""

GUARDS = {
    ("procedures/breathing/cycle.py", "breathing/test_guide.py"): [
        (10, "self.alarms.append(JOLT)", "pass", "sudden_trouble"),
        (14, "self.alarms.append(SLIPPED)", "pass", "after_a_slip"),
        (14, "self.alarms.append(APNOEA)", "pass", "leaves_the_pattern"),
        (14, "self.alarms.append(BEYOND)", "pass", "leaves_the_pattern"),
    ],
    ("procedures/breathing/tracker.py", "breathing/test_tracking.py"): [
        (14, "not low <= breath <= high", "False", "beyond_the_calibration"),
    ],
}
