"""Image distributions: random phantoms."""
