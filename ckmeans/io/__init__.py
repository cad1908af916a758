"""Tables as people keep them: reading files and frames, and typing their columns.

Nothing is imported here, so that reading a numeric file never waits for pandas.
"""
