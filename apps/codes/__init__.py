"""SMS codes that prove a phone number, and the limits on sending and guessing codes."""
