"""A signed hash chain of what each device measured, and the voltage evidence that rests on it."""
