"""The published tests, for normal predictors."""
