"""Relating exposures to one another: drift, brightness, change and merging."""
