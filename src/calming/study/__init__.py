"""Scenarios, seeds, chunks and storage: the stages that the workflow calls."""
