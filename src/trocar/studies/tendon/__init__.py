"""The tendon study's trials and baseline."""
