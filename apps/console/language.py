from django.http import HttpRequest
from django.middleware.locale import LocaleMiddleware
from django.utils import translation


class AdminLocaleMiddleware(LocaleMiddleware):
    """The admin speaks the browser's language, or the one chosen in its menu. The API's messages stay English."""

    def __call__(self, request: HttpRequest) -> object:  # type: ignore[override]
        if not request.path.startswith("/admin/"):
            return self.get_response(request)
        with translation.override(None):
            return super().__call__(request)
