"""What makes old dlib import and run: the loader, its views, Hub and the Estimator."""
