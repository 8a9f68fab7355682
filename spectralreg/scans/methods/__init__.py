"""The methods of `spectralreg ct --method`, one in each module."""
