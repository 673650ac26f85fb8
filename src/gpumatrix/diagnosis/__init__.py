"""Names the cause of a failure. Whether something failed is decided elsewhere, by numbers."""
