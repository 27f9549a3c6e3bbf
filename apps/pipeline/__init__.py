"""The Celery chain: six stages, and the lanes and checkpoints that carry packets through them."""
