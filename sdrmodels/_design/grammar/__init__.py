"""From a formula to its responses and terms, on formulaic's parser."""
