"""Tests for regression on components."""
