"""Compile ONNX models into C libraries for Arm Cortex-M."""
