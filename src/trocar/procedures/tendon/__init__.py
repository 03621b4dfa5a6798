"""Learned, adaptive kinematics and control of tendon-driven tools. See docs/tendon.md."""

from trocar.procedures.tendon.adaptation import Adapter, Verdict
from trocar.procedures.tendon.diagnosis import Diagnosis
from trocar.procedures.tendon.estimator import Estimator
from trocar.procedures.tendon.excitation import Excitation, excite
from trocar.procedures.tendon.fitting import Fit, fit, load_tool
from trocar.procedures.tendon.logs import Log, log_to_fit, log_to_predict
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.prediction import Prediction, predict

__all__ = [
    "Adapter",
    "Diagnosis",
    "Estimator",
    "Excitation",
    "Fit",
    "Log",
    "Model",
    "Prediction",
    "Verdict",
    "excite",
    "fit",
    "load_tool",
    "log_to_fit",
    "log_to_predict",
    "predict",
]
