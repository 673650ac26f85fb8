"""`hunt`: generated calls in each cell, and what they find."""
