"""Numerics on arrays, shared by every method."""
