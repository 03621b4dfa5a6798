"""A breathing liver with a reference needle in it, an IMU on the needle and a tracker at the target."""
