"""A real nginx with the configuration that Qapu ships. Only its addresses and its certificate are replaced."""

import re
import socket
import ssl
import subprocess
from contextlib import contextmanager

import trustme

from qapu_project.home import ROOT
from qapu_project.launcher import programs
from qapu_project.launcher.listeners import free_address
from tests.support.live import program, wait_for

NGINX = programs.Software(
    "nginx",
    ("nginx",),
    0,
    "usr/sbin",
    "nginx",
    "nginx",
    programs.unpacker("usr/sbin/nginx", "nginx"),
    version_option="-v",
)
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def _accepts(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@contextmanager
def in_front_of(url, folder):
    """Yield nginx's URL, and a TLS context that trusts it."""
    address, authority, context = free_address(), trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    authority.configure_trust(context)
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    site = site.replace("listen 443", f"listen {address}").replace("http://127.0.0.1:8000", url)
    site = re.sub(r"/etc/letsencrypt/\S+pem", str(folder / "tls.pem"), site)
    paths = "".join(f"{name}_temp_path {folder}/{name};" for name in TEMPORARY)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {paths}\n{site} }}"
    (folder / "nginx.conf").write_text(main)
    with subprocess.Popen([program(NGINX), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]) as nginx:
        try:
            wait_for(lambda: nginx.poll() is not None or _accepts(address))
            yield f"https://{address}", context
        finally:
            nginx.terminate()
