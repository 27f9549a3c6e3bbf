import os
from pathlib import Path
from typing import IO

from django.core.files.storage import FileSystemStorage


class DurableFolder(FileSystemStorage):
    """It syncs each file to disk, because reading one back from the page cache proves nothing."""

    def save(self, name: str | None, content: IO[bytes], max_length: int | None = None) -> str:
        name = super().save(name, content, max_length)
        file = Path(self.path(name))
        for path in (file, *file.parents[:3]):
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return name
