"""Encoders, heads, norms and augmentation, in Keras."""
