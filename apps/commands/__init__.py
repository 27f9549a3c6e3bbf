"""The only part that talks to devices: the command dictionary, the queue, motor safety and the sender."""
