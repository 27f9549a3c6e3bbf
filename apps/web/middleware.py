from django.http import Http404, HttpRequest
from django.utils.deprecation import MiddlewareMixin


class NoNulMiddleware(MiddlewareMixin):
    """PostgreSQL cannot be asked for a text with a NUL in it, and no row has one."""

    def process_request(self, request: HttpRequest) -> None:
        if "\0" in request.path:
            raise Http404
