"""Learned, adaptive kinematics and control of tendon-driven tools. See docs/procedures/tendon.md."""

from trocar.models.tendon.adaptation import Adapter, Verdict
from trocar.models.tendon.diagnosis import Diagnosis
from trocar.models.tendon.estimator import Estimator
from trocar.models.tendon.excitation import Excitation, excite
from trocar.models.tendon.fitted import Fit, fit, load
from trocar.models.tendon.fitting import load_tool
from trocar.models.tendon.inverse import Solution
from trocar.models.tendon.logs import Log, log_to_fit, log_to_predict
from trocar.models.tendon.model import Model
from trocar.models.tendon.prediction import Prediction, predict
from trocar.models.tendon.solving import solve

__all__ = [
    "Adapter",
    "Diagnosis",
    "Estimator",
    "Excitation",
    "Fit",
    "Log",
    "Model",
    "Prediction",
    "Solution",
    "Verdict",
    "excite",
    "fit",
    "load",
    "load_tool",
    "log_to_fit",
    "log_to_predict",
    "predict",
    "solve",
]
