"""The report on a model, as one self-contained HTML page."""
