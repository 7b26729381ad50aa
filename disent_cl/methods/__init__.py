"""The ways to get an encoder, one file each."""
