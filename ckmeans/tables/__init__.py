"""Tables as people keep them: reading files, typing columns, and grouping rows.

Nothing is imported here, so that reading a numeric file never waits for pandas.
"""
