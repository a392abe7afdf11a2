"""Inference that works for any method, on arrays."""
