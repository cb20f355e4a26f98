"""Sections 4.4 to 4.6: calmed networks."""
