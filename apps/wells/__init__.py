"""A well's permit, and how efficiently its pump lifts water."""
