"""One run, from the user's images to a trained model."""
