"""The only package that knows that dlib is old."""
