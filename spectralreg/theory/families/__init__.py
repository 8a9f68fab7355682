"""Families of filters. Each defines a training loss and the closed form of its minimizer."""
