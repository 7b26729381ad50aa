"""Runs Keras models on TensorFlow or JAX. No other array code names a back end."""
