"""Measures which combinations of driver, CUDA, cuDNN and framework really work."""
