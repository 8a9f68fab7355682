"""File input and output. The library for a format is imported when a file requires it."""
