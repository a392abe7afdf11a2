"""Results: labelled views of a fit. They fit and test nothing themselves."""
