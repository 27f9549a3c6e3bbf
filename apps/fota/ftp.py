"""The FTP server. It shows one folder of released images, read from the database, and touches no file."""

import errno
import io
import re
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, close_old_connections
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from apps.fota.models import Image

COMMANDS = "USER PASS QUIT NOOP SYST FEAT PWD CWD TYPE MODE STRU PORT EPRT PASV EPSV SIZE REST RETR ABOR"
MAX_CONNECTIONS = 4000  # two for each download; a wave has at most 1,000


class Images(AbstractedFS):
    def ftp2fs(self, ftppath: str) -> str:
        return str(self.ftpnorm(ftppath))

    def fs2ftp(self, fspath: str) -> str:
        return fspath

    realpath = fs2ftp

    def validpath(self, path: str) -> bool:
        return True

    def chdir(self, path: str) -> None:
        if path != "/":
            raise OSError(errno.ENOENT, "No such folder")

    def _look_up(self, path: str, field: str) -> Any:
        if not (name := re.fullmatch(r"/([0-9]{1,5})\.hex", path)):
            raise OSError(errno.ENOENT, "No such image")
        try:
            close_old_connections()
            found = Image.objects.filter(pk=name[1], is_released=True).values_list(field, flat=True).first()
        except (DatabaseError, InterfaceError):
            raise OSError(errno.EIO, "The database is not available") from None
        if not found:
            raise OSError(errno.ENOENT, "No such image")
        return found

    def isfile(self, path: str) -> bool:
        return True  # `getsize` raises for a file that does not exist.

    def getsize(self, path: str) -> int:
        return int(self._look_up(path, "size"))

    def open(self, filename: str, mode: str) -> io.BytesIO:
        file = io.BytesIO(self._look_up(filename, "content"))
        file.name = filename
        return file


class Connector(FTPHandler.active_dtp):
    """Opens the data connection in active mode, which modems use."""

    def del_channel(self, map: object = None) -> None:
        """pyftpdlib calls this again when the session ends. By then the descriptor may be another device's."""
        if self.ioloop.socket_map.get(self._fileno) is self:
            super().del_channel(map)


def server(host: str, port: int) -> FTPServer:
    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()
        abstracted_fs = Images
        active_dtp = Connector
        proto_cmds = {name: FTPHandler.proto_cmds[name] for name in COMMANDS.split()}
        banner = "Qapu firmware"
        use_sendfile = False
        permit_privileged_ports = True  # a modem picks any; an active transfer still goes only to the caller's address
        passive_ports = settings.QAPU_FTP_PASSIVE_PORTS or None
        masquerade_address = settings.QAPU_FTP_PUBLIC_ADDRESS or None

    Handler.authorizer.add_user(settings.QAPU_FTP_USER, settings.QAPU_FTP_PASSWORD, "/", perm="elr")
    ftp_server = FTPServer((host, port), Handler, ioloop=IOLoop(), backlog=1024)
    ftp_server.max_cons = MAX_CONNECTIONS
    return ftp_server
