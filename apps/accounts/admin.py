"""The pages for users, groups and projects are in the console app, because a change to them can be a handover."""

from django.http import HttpRequest

from apps.accounts.models import User


class AdminRequest(HttpRequest):
    """Tells the type checker that behind the admin's login the user is never anonymous."""

    user: User
