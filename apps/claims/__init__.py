"""How a farmer comes by a device and an account: labels, installation by phone number, and registration."""
