"""The guards of `tendon`, as guards.py reads them."""

GUARDS = {
    ("procedures/tendon/guide.py", "tendon/test_hazards.py"): [
        (7, "target.start(target.wanted_mm)  #", "target.clutch.release()  #", "releasing_the_clutch"),
    ],
}
