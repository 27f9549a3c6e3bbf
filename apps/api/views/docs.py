"""The page on which a developer browses and tries the API."""

from drf_spectacular.views import SpectacularSwaggerSplitView
from rest_framework.request import Request
from rest_framework.response import Response

# People paste their tokens into this page, so the browser may neither load from nor send to another host.
POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"


class DocsView(SpectacularSwaggerSplitView):
    url = "/v1/schema?format=json"

    def finalize_response(self, request: Request, response: Response, *args: object, **kwargs: object) -> Response:
        response["Content-Security-Policy"] = POLICY
        return super().finalize_response(request, response, *args, **kwargs)
