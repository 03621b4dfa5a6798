"""The guards of `scan` on its links and on a camera's surface, as guards.py reads them."""

GUARDS = {
    ("procedures/scan/guide.py", "scan/test_links_clear.py"): [
        (9, "self._links.trouble()", "None", "stops_short"),
        (9, "self._links.trouble(0.5)", "None", "nearer_still"),
    ],
    ("procedures/scan/clearance.py", "scan/test_links_clear.py"): [
        (9, "if mesh is not None", "if False", "rest_of_the_mesh"),
        (9, "if gap_mm < CLEARANCE_MM + _SPARE_MM", "if False", "the_probe_avoids"),
    ],
    ("procedures/scan/perception.py", "scan/test_from_camera.py"): [
        (9, "require_clearance(site, settings", "(site, settings", "link_would_meet"),
        (1, "if is_frozen or", "if False or", "loses_the_tissue"),
        (25, "view = without_arm(", "_ = without_arm(", "click_on_the_probe"),
    ],
    ("procedures/scan/viewing.py", "scan/test_from_camera.py"): [
        (15, "not _DISTANCES_MM[0] < away_mm < _DISTANCES_MM[1]", "False", "another_unit"),
        (15, "> _CENTRE_TOLERANCE", "> 9", "another_unit"),
    ],
    ("procedures/scan/camera_guide.py", "scan/test_from_camera.py"): [
        (16, "state is State.ENABLED or not self._is_idle", "False", "while_enabled"),
        (5, "else [NO_REGION]", "else []", "lies_on_the_tissue"),
    ],
    ("procedures/scan/following.py", "scan/test_from_camera.py"): [
        (1, "found.append(UNSEEN)", "pass", "loses_the_tissue"),
        (23, "math.hypot(*shift_mm) > FURTHEST_MM", "False", "gone_far"),
        (9, "self._refusal_to_follow = ONTO_KEEP_OUT", "pass", "onto_a_keep_out"),
        (23, 'readings["withdrawn_from_s"] = self._still_s', "pass", "swept_again"),
    ],
    ("vision/following.py", "scan/test_views.py"): [
        (23, "> _AGREED_MM", "> 99", "tipped"),
        (23, "kept.mean() < _SEEN_SHARE", "False", "nearly_hidden"),
    ],
    ("vision/reconstruction.py", "scan/test_views.py"): [
        (25, "if self.without_glints", "if False", "real_heart"),
    ],
}
