"""Training: estimate a family's filter for an operator, from images, pairs or noisy data."""
