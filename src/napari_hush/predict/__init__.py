"""From pixels to results: the denoiser, tiling and what follows the network."""
