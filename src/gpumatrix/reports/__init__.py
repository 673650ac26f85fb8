"""Tables, badges and exports, made from records alone."""
