"""What Qapu adds to Django's ASGI handler: limits on request bodies and on threads."""
