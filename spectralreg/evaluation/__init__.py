"""Evaluation of any reconstruction method: metrics, comparisons and spectral probes."""
