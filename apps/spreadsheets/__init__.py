"""Reads and writes CSV and xlsx files as people really save them."""
