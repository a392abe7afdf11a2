"""What a fit is, and the fitters that several families of methods share."""
