"""Linear operators with their singular value decompositions."""
