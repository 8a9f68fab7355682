"""The trainable reconstruction networks, one per module."""
