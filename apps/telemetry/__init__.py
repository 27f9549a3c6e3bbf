"""Packets and their values: decoding, the variable dictionary, storage, and days, weeks and months."""
