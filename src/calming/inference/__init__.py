"""Fits, intervals and diagnosis for data of your own."""
