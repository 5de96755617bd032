"""Export: quantization, the ONNX graphs and the bundle writer."""
