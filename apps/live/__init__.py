"""Live state: `GET /v1/stream` tells apps what has changed, as server-sent events."""
