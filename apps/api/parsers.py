import re
from collections.abc import Mapping
from typing import IO, Any

import msgspec
from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MAX_BYTES = 1024 * 1024
NUL = re.compile(rb"(?<!\\)(\\\\)*+\\u0000")  # PostgreSQL can neither store this character nor search for it


class BoundedJSONParser(JSONParser):
    def parse(
        self, stream: IO[bytes], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            raise ParseError(_("The body is over 1 MiB."))
        if NUL.search(body):
            raise ParseError(_("The body holds a NUL character."))
        try:
            content = msgspec.json.decode(body)
        except RecursionError:
            raise ParseError(_("The body is nested too deeply.")) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ParseError(_("The body is not JSON: {}").format(error)) from None
        if parser_context:
            parser_context["request"]._request.parsed_body = content  # the audit trail records it
        return content
