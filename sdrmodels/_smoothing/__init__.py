"""Links: from the indices to the response."""
