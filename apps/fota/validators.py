import io

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from intelhex import IntelHex, IntelHexError

from apps.fota.images import MAX_BYTES

END_RECORD = b":00000001FF"


def validate_intel_hex(content: bytes) -> None:
    """An upload must be one whole image. Its bytes are served as they are, so nothing is repaired."""
    if len(content) > MAX_BYTES:
        raise ValidationError(_("An image has at most {} bytes.").format(MAX_BYTES), code="too_large")
    if not content.isascii() or not content.startswith(b":"):
        message = _("This is not Intel HEX, which is plain ASCII and starts with a colon, with no byte order mark.")
        raise ValidationError(message, code="not_intel_hex")
    try:
        image = IntelHex(io.StringIO(content.decode()))
    except IntelHexError as error:
        raise ValidationError(_("The image is damaged: {}.").format(error), code="damaged") from None
    records = content.upper().split()
    if END_RECORD not in records:
        raise ValidationError(_("The image is cut short: it has no end record."), code="damaged")
    if records.index(END_RECORD) != len(records) - 1:
        raise ValidationError(_("The image goes on after its end record."), code="damaged")
    if not len(image):
        raise ValidationError(_("The image holds no data."), code="empty")
