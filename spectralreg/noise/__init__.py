"""Models of measurement noise."""
