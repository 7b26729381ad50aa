"""Train, postprocess, evaluate and reason, and the folders that they write."""
