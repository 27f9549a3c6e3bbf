"""The Ed25519 keys, in a folder outside the database. Each `.pub` is trusted, and the newest `.key` signs."""

import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

END_OF_KEY = b"-----END PUBLIC KEY-----"
PublicKeys = dict[str, Ed25519PublicKey]


def key_id(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes_raw()).hexdigest()[:16]


def public_text(key: Ed25519PublicKey) -> str:
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()


def read_public(text: bytes) -> PublicKeys:
    """The keys in one or more PEM blocks."""
    keys = [pem.load_pem_public_key(block + END_OF_KEY) for block in text.split(END_OF_KEY)[:-1]]
    return {key_id(key): key for key in keys if isinstance(key, Ed25519PublicKey)}


def is_signed(keys: PublicKeys, name: str, signature: bytes, message: bytes) -> bool:
    with suppress(InvalidSignature, KeyError):
        keys[name].verify(signature, message)
        return True
    return False


class Keyring:
    def __init__(self, folder: Path, files: tuple[str, ...]) -> None:
        self.folder = folder
        self.trusted = read_public(b"".join((folder / name).read_bytes() for name in files if name.endswith(".pub")))
        self.signer: Ed25519PrivateKey | None = None
        self.signer_id = ""
        if private := [name for name in files if name.endswith(".key")]:
            key = pem.load_pem_private_key((folder / private[-1]).read_bytes(), password=None)
            assert isinstance(key, Ed25519PrivateKey)
            self.signer, self.signer_id = key, key_id(key.public_key())

    def add(self) -> None:
        """Sign with a new key from now on."""
        key = Ed25519PrivateKey.generate()
        self.folder.mkdir(mode=0o700, exist_ok=True)
        number = max([int(file.stem) for file in self.folder.glob("[0-9][0-9][0-9][0-9].*")], default=0) + 1
        self._write(f"{number:04}.pub", public_text(key.public_key()).encode())
        private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
        self._write(f"{number:04}.key", private)

    def drop_old_signers(self) -> None:
        for file in sorted(self.folder.glob("*.key"))[:-1]:
            file.unlink()

    def _write(self, name: str, content: bytes) -> None:
        with tempfile.NamedTemporaryFile(dir=self.folder) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, self.folder / name)


_open = lru_cache(maxsize=1)(Keyring)


def in_folder(folder: Path) -> Keyring:
    """The folder is listed at each call, so that every process notices a rotation."""
    names = sorted(file.name for file in folder.glob("*") if file.suffix in (".key", ".pub"))
    return _open(folder, tuple(names))
