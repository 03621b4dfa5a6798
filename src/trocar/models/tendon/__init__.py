"""Learned, adaptive kinematics and control of tendon-driven tools. See docs/procedures/tendon.md."""

from trocar.models.tendon.adaptation import Adapter, Verdict
from trocar.models.tendon.control import Controller
from trocar.models.tendon.control_settings import ControlSettings
from trocar.models.tendon.estimator import Estimator
from trocar.models.tendon.model import Model

__all__ = ["Adapter", "ControlSettings", "Controller", "Estimator", "Model", "Verdict"]
