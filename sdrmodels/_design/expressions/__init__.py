"""What is inside a formula's calls: its translation, its evaluation and its functions."""
