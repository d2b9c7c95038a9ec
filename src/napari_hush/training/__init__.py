"""The training loop, and the patches, masks and validation that it runs on."""
