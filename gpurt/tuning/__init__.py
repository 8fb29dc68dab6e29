"""The search for the fastest settings, and the files that keep them.

`results`, `sources` and `lookup` serve every call of an operation, and import nothing of the search.
"""
