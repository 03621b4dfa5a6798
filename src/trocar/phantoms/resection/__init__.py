"""One breathing organ under the arm of `scan`, the tool of `tendon`, a laser and a stereo camera."""
