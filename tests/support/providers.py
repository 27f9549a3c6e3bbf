"""Servers on loopback that check a request, and answer it, as each provider's documentation says."""

import json
import re
from base64 import b64encode
from urllib.parse import parse_qsl

from tests.support.parties import Web


class Provider(Web):
    """`refusals` are the next replies, each a status, a body and perhaps headers. `texts` are those it accepted."""

    def __init__(self):
        super().__init__()
        self.texts, self.refusals = [], []
        self.answer = self.reply

    def reply(self, request):
        status, content, *headers = self.refusals.pop(0) if self.refusals else self.take(request)
        return status, content if isinstance(content, bytes) else json.dumps(content).encode(), dict(*headers)


def basic(login):
    return f"Basic {b64encode(login.encode()).decode()}"


class Netgsm(Provider):
    @property
    def setting(self):
        return f"netgsm://8500000000:p%40ss@QAPU%20Sulama?endpoint={self.url}"

    @staticmethod
    def error(code):
        return 406, {"code": code, "jobid": None, "description": "error"}

    def take(self, request):
        if request.path != "/sms/rest/v2/send" or request.headers["Content-Type"] != "application/json":
            return 404, b""
        if request.headers["Authorization"] != basic("8500000000:p@ss"):
            return self.error("30")
        content = json.loads(request.body)
        if content["msgheader"] != "QAPU Sulama":
            return self.error("40")
        (message,) = content["messages"]
        number, text = message["no"], message["msg"]
        if not re.fullmatch(r"5\d{9}|00\d{9,17}", number):
            return self.error("70")
        if content.get("encoding") != "TR":
            text = text.translate(str.maketrans("çğıöşüÇĞİÖŞÜ", "cgiosuCGIOSU"))
        if len(text) + len(re.findall("[çğışĞİŞ]", text)) > 883:
            return self.error("20")
        self.texts.append((f"+{number[2:]}" if number.startswith("00") else f"+90{number}", text))
        return 200, {"code": "00", "jobid": "17377215342605050417149344", "description": "queued"}


class Vonage(Provider):
    @property
    def setting(self):
        return f"vonage://abcd1234:abcdef0123456789@+447700900000/{{to}}?endpoint={self.url}"

    @staticmethod
    def error(status, text):
        return 200, {"message-count": "1", "messages": [{"status": status, "error-text": text}]}

    def take(self, request):
        if request.path != "/sms/json":
            return 404, b""
        form = dict(parse_qsl(request.body.decode()))
        if request.headers["Authorization"] != basic("abcd1234:abcdef0123456789"):
            return self.error("4", "Bad Credentials")
        if not re.fullmatch(r"\d{7,15}", form["to"]) or not form["from"].isalnum():
            return self.error("3", "Invalid to or from")
        text = form["text"] if form.get("type") == "unicode" else re.sub("[çğışĞİŞ]", "?", form["text"])
        self.texts.append((f"+{form['to']}", text))
        part = {"to": form["to"], "message-id": "0A0000000123ABCD1", "status": "0", "message-price": "0.03330000"}
        return 200, {"message-count": "1", "messages": [part]}


class Twilio(Provider):
    SID = "AC" + "0" * 32

    @property
    def setting(self):
        return f"twilio://{self.SID}:token@15005550006/{{to}}?endpoint={self.url}"

    @staticmethod
    def error(status, code, text):
        link = f"https://www.twilio.com/docs/errors/{code}"
        return status, {"code": code, "message": text, "more_info": link, "status": status}

    def take(self, request):
        if request.path != f"/2010-04-01/Accounts/{self.SID}/Messages.json":
            return self.error(404, 20404, "The requested resource was not found")
        if request.headers["Authorization"] != basic(f"{self.SID}:token"):
            return self.error(401, 20003, "Authenticate")
        form = dict(parse_qsl(request.body.decode()))
        if form["From"] != "+15005550006":
            return self.error(400, 21212, "The 'From' number is not a valid phone number.")
        self.texts.append((form["To"], form["Body"]))
        return 201, {"sid": "SM" + "0" * 32, "status": "queued", "error_code": None, "body": form["Body"]}


class Firebase(Provider):
    """`trouble` has the next reply for a phone's token. `pushes` are all the messages that it was sent."""

    def __init__(self):
        super().__init__()
        self.trouble, self.pushes, self.logins = {}, [], 0

    @staticmethod
    def error(status, name, code=None, message="An error.", field=None):
        details = [{"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}] if code else []
        if field:
            violations = [{"field": field, "description": message}]
            details.append({"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": violations})
        return status, {"error": {"code": status, "message": message, "status": name, "details": details}}

    def take(self, request):
        if request.path == "/token":
            self.logins += 1
            return 200, {"access_token": "granted", "expires_in": 3600}
        if request.path != "/v1/projects/farm/messages:send":
            return 404, b""
        if request.headers["Authorization"] != "Bearer granted":
            return self.error(401, "UNAUTHENTICATED")
        message = json.loads(request.body)["message"]
        self.pushes.append(message)
        if not all(isinstance(value, str) for value in message["data"].values()):
            return self.error(400, "INVALID_ARGUMENT", field="message.data[0].value")
        if len(json.dumps([message["notification"], message["data"]], ensure_ascii=False).encode()) > 4096:
            return self.error(400, "INVALID_ARGUMENT", "INVALID_ARGUMENT", "Message is too big.")
        return self.trouble.pop(message["token"], (200, {"name": "projects/farm/messages/1"}))
