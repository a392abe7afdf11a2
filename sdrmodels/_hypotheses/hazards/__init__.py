"""The tests for a censored time."""
