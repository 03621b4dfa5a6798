"""The tendon study's trials, and the reports of its commands."""
