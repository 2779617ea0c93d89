"""A training step of ported source, against Paddle and against the same model written by hand."""
