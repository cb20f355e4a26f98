"""Figures, tables and the document."""
