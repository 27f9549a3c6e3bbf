"""Each file has a group of routes, with their serializers."""
