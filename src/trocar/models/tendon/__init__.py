"""The learned, adapting kinematics of a tendon-driven tool."""
