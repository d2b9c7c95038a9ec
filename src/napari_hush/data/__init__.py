"""Images, the samples taken of them, and the plan for each channel. No torch."""
