"""Results: labels and delegation, no mathematics."""
