"""Regression on components."""
