"""Fuzz targets, and the drivers that run them. README.md says how."""
