"""Local linear fits."""
