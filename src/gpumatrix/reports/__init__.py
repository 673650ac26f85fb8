"""Tables and JSON, made from records alone."""
