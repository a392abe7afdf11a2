"""Covariances and Hessians of powers of the response."""
