"""Networks, losses and ONNX export: the only code that imports torch."""
