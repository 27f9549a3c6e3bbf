from apps.rules.admin import groups

__all__ = ["groups"]
