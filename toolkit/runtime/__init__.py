"""How the hot loops are compiled, run on threads and reported."""
