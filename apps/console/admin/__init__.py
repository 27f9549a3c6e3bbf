from apps.console.admin import ledgers

__all__ = ["ledgers"]
