"""One file a contestant, each with `denoise(run)`. It runs in the contestant's own environment."""
