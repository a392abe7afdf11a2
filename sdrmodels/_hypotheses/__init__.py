"""The tests: a folder for each kind that `method=` can name, and a file for each null."""
