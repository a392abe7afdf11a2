"""Tests of moments whose null law comes from the rows' scores, and so needs no normality."""
