"""Learned reconstructions. Each kind supplies its baselines, uncertainty and report content."""
