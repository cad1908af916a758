"""Races between ckmeans and other k-means libraries. Run ``python -m benchmarks --help``."""
