"""Specimens and camera noise, for pretraining, synthetic training, samples and tests."""
