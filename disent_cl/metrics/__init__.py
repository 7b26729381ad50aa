"""Scores as pure functions of codes [samples, codes] and factors [samples, factors]."""
