"""The runtime contract and the kernel matrix.

The public ways in are `gpurt conformance` and the pytest plug-in `gpurt_conformance.plugin`.
"""
