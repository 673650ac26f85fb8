"""Where a stack runs: in a container, in a venv, or in an interpreter that exists already."""
