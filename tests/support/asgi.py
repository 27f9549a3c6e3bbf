"""Sends requests to the ASGI application that granian serves, in the test's own process."""

import httpx
from asgiref.sync import async_to_sync

from qapu_project.asgi import application


async def send(method, path, body=b"", headers=None, address="127.0.0.1"):
    transport = httpx.ASGITransport(application, client=(address, 5000))
    request = httpx.Request(method, f"http://127.0.0.1{path}", content=body, headers=headers)
    response = await transport.handle_async_request(request)
    await response.aread()
    return response


request = async_to_sync(send)
