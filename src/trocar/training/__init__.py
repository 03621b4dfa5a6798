"""Networks, losses and ONNX export: the only code that imports torch."""

from importlib.util import find_spec

from trocar.core.errors import MissingExtraError

if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
    raise MissingExtraError.for_feature("training", "train")
