"""Ways to choose the dimension. A method lists those that it has."""
