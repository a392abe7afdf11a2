"""Inverse regression: the predictors' moments given the response."""
