"""Data sets, the image store and factor sampling."""
