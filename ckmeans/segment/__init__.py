"""Segmenting a table: which columns count, how they are encoded, and what sets groups apart."""
