"""A report as people and tools read it: on a terminal, as a page, and as JUnit XML."""
