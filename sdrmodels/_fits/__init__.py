"""What a fit is, and the fitters, which both the methods and their tests need."""
