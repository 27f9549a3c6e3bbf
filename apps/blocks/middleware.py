from django.http import HttpRequest, HttpResponse, HttpResponseServerError
from django.utils.deprecation import MiddlewareMixin

from apps.blocks.content import Damaged
from apps.blocks.events import report


class DamageMiddleware(MiddlewareMixin):
    """Names the damaged block that a page has met. The API has answered for itself before this."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Damaged):
            return None
        report(exception)
        return HttpResponseServerError(str(exception), content_type="text/plain; charset=utf-8")
