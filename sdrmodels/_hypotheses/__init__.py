"""The tests: robust, classical and permutation, and those of index and component models."""
