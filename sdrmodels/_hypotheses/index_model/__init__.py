"""Tests on the residuals of a smooth in the indices, for any law of the predictors."""
