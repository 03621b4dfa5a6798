"""Each publication's experiments, their runner and their reports."""
