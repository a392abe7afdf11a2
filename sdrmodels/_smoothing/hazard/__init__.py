"""Models of a censored time's hazard."""
