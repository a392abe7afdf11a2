"""Tests that permute the rows."""
