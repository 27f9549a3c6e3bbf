"""Firmware: stores images, serves them by FTP, and rolls them out in waves."""
