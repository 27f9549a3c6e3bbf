"""A file for each group of routes, with its serializers."""
