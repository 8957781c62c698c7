"""Tensors: element types, quantization, memory layout, iteration and files. Knows no model."""
