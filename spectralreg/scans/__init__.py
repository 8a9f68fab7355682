"""Reconstruction of measured CT scans: their geometry, their defects, and the methods."""
