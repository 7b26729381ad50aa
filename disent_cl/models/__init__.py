"""Self-supervised models in Keras 3."""
