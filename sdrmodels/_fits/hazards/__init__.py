"""The fit of a censored time: a regression of the hazard in each slice of the event times."""
