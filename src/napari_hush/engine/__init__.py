"""The network, the one training loop and the one predictor."""
