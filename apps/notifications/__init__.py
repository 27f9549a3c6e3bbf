"""Notifies people by inbox, e-mail, push, SMS and chat, each in the recipient's language."""
