"""dlib's names, commands and signatures, served by our code."""
