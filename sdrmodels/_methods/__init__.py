"""The estimators, on arrays: one file a method, and the fitters that they share."""
