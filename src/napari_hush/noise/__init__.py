"""Measuring the noise, and its model."""
