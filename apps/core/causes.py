"""Translates the cause of a failure. It is stored in English, because the API, the log and partners get it too.

A fixed sentence is marked with `gettext_noop` where it is written. One that has a variable part needs a pattern here.
"""

import re

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

PATTERNS = {
    r"The mail server could not be reached: (?P<problem>.*)": _("The mail server could not be reached: {problem}."),
    r"(?P<code>[45]\d\d) (?P<reply>.*)": _("The server refused it: {code} {reply}"),
    r"(?P<host>\S+) did not answer: (?P<problem>.*)": _("{host} did not answer: {problem}."),
    r"(?P<host>\S+) was not found: .*": _("{host} was not found."),
    r"(?P<host>\S+) answered (?P<reply>.*)": _("{host} answered {reply}"),
    r"(?P<host>\S+) is not a public address.*": _("{host} is not a public address, and not in QAPU_OUTBOUND_NETWORKS."),
    r"(?P<host>\S+) did not say whether it took the message\.": _("{host} did not say whether it took the message."),
    r"(?P<provider>\S+) refused the message with code (?P<code>\S+)\. ?(?P<cause>.*)": _(
        "{provider} refused the message with code {code}. {cause}"
    ),
    r"It has waited for (?P<days>\d+) days\.": _("It has waited for {days} days."),
    r"(?P<cause>.+) The deadline has passed\.": _("{cause} The deadline has passed."),
    r"The device's MD5 is (?P<own>.*), and the image's (?P<image>.*)\.": _(
        "The device's MD5 is {own}, and the image's {image}."
    ),
    r"After the burn it reports version (?P<version>.*)\.": _("After the burn it reports version {version}."),
    r"This is not a URL: .*": _("This is not a URL."),
    r"A URL starts with (?P<schemes>.*), and a host\.": _("A URL starts with {schemes}, and a host."),
    r"This is not a JMESPath expression\. (?P<detail>.*)": _("This is not a JMESPath expression. {detail}"),
    r"JMESPath has no function (?P<name>.*)\.": _("JMESPath has no function {name}."),
    r"A transform has at most (?P<steps>\d+) .*": _("A transform has at most {steps} steps, and a result of 256 KiB."),
    r"The transform failed on this event: (?P<detail>.*)": _("The transform failed on this event: {detail}"),
    r"The transform's result is not JSON: (?P<detail>.*)": _("The transform's result is not JSON: {detail}"),
    r"Command (?P<id>\d+)": _("Command {id}"),
}
# These words of a library's error say what went wrong with a connection.
PROBLEMS = {
    "refused": _("the connection was refused"),
    "certificate": _("its certificate is not trusted"),
    "ssl": _("the encrypted connection failed"),
    "timeout|timed out": _("the time ran out"),
    "name or service|name resolution": _("its name was not found"),
}


def translate(cause: str) -> str:
    """What another party has answered stays in its own words."""
    for pattern, text in PATTERNS.items():
        if match := re.fullmatch(pattern, cause, re.DOTALL):
            parts = match.groupdict()
            if "problem" in parts:
                parts["problem"] = _describe_problem(parts["problem"])
            if "cause" in parts:
                parts["cause"] = gettext(parts["cause"])
            if "schemes" in parts:
                parts["schemes"] = parts["schemes"].replace(" or ", gettext(" or "))
            return text.format(**parts)
    return gettext(cause)


def _describe_problem(error: str) -> str:
    known = (text for words, text in PROBLEMS.items() if re.search(words, error, re.IGNORECASE))
    return str(next(known, _("the connection failed")))
