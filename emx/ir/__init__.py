"""Private. Typed tensors and the few primitives that every operator lowers to. Knows neither ONNX nor C."""
