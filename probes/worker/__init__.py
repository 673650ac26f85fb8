"""Runs a job inside the stack under test. It needs Python 3.8, NumPy and the framework.

This package is copied into each job folder, so it imports nothing from the rest of gpumatrix.
It reports what happened and judges nothing. docs/internals.md has the formats.
"""
