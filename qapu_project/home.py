"""QAPU_HOME: the folder that holds one installation's data, secrets, sockets and logs."""

import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def configured(cls) -> "Home":
        default = ROOT / ".qapu" if (ROOT / "manage.py").exists() else Path.home() / ".qapu"
        return cls(Path(os.environ.get("QAPU_HOME") or default).expanduser().resolve())

    def create(self) -> None:
        # Under root PostgreSQL runs as another user, who must be able to pass through. What is inside stays private.
        self.path.mkdir(mode=0o711 if os.geteuid() == 0 else 0o700, parents=True, exist_ok=True)

    def folder(self, name: str) -> Path:
        """Return a folder that only this user can enter, and create it if need be."""
        self.create()
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    def secret(self, name: str) -> str:
        """Return a random text, which is generated at first use and then kept."""
        file = self.folder("secrets") / name
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
                draft.write(secrets.token_urlsafe(40))
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):  # Another process may have created it first.
                    os.link(draft.name, file)
        return file.read_text().strip()

    @property
    def has_database(self) -> bool:
        return (self.path / "postgres" / "data").exists()

    @property
    def restoring(self) -> Path:
        """It exists while a backup is being restored."""
        return self.path / "run" / "restoring"

    @property
    def restored(self) -> Path:
        """It holds a restored backup's time, until `qapu up` has locked the pumps out."""
        return self.path / "restored"

    @property
    def postgres_sockets(self) -> Path:
        return (self.path / "sockets").resolve() / "postgres"

    @property
    def redis_socket(self) -> Path:
        return (self.path / "sockets").resolve() / "redis" / "socket"

    @property
    def database_url(self) -> str:
        return f"postgres://qapu:{self.secret('postgres')}@:5432/qapu?host={quote(str(self.postgres_sockets))}"

    @property
    def redis_url(self) -> str:
        return f"unix://{self.redis_socket}"

    def save_addresses(self, ingest_url: str, device_port: str, ftp_url: str) -> None:
        """`qapu up` saves them, so that commands in other shells need not be given its settings."""
        (self.folder("run") / "listeners").write_text(f"{ingest_url} {device_port} {ftp_url}")

    def noted_addresses(self) -> list[str]:
        file = self.path / "run" / "listeners"
        return file.read_text().split() if file.exists() else []
