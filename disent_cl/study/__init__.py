"""Runs, sweeps, their analysis and the report."""
