"""Locate a target that moves with breathing from a surrogate. See docs/breathing.md."""

from trocar.estimation.forecasting import Forecaster
from trocar.estimation.signals import Signal
from trocar.models.respiration.fitting import fit, track
from trocar.models.respiration.surrogates import SurrogateKind
from trocar.models.respiration.tracker import Track, Tracker

__all__ = ["Forecaster", "Signal", "SurrogateKind", "Track", "Tracker", "fit", "track"]
