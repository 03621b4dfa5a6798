"""A Franka FR3, through libfranka. A process of its own keeps up the robot's 1 kHz exchange."""
