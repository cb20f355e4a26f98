"""Objectives, penalties, smoothers and noise laws."""
