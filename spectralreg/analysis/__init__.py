"""Asymptotic analysis of spectra and filters: verdicts, rates, mismatch and generalization."""
