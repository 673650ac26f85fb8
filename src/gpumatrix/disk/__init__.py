"""How much room a matrix takes, and keeping within --max-disk."""
