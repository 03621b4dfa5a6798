"""The laser paper's experiments, its task for people, and the report of a fit."""
