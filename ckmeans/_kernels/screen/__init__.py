"""Cheap, bounded estimates of distances. They only rule centres out."""
