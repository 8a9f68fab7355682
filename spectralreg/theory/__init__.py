"""The theory in the singular basis. It depends on spectra only, not on operators."""
