"""The six stages, a file each. A stage's `run` gets a batch, inside the transaction that also moves its checkpoint."""
