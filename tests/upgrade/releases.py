"""The homes that released versions of Qapu made, as `make_release.py` recorded them."""

import json
import tarfile
from pathlib import Path

from tests.support import databases

DUMP = "database.dump"


class Release:
    def __init__(self, folder):
        self.version = folder.name
        self.backup, self.evidence = folder / "backup.tar.gz", folder / "evidence.jsonl"
        facts = json.loads((folder / "facts.json").read_text())
        self.pumps, self.station = facts["pumps"], facts["station"]
        self.project_key, self.archived = facts["project_key"], facts["archived"]
        # Each is [who asked, the path, the answer].
        self.answers = [json.loads(line) for line in (folder / "answers.jsonl").read_text().splitlines()]

    def dump(self):
        with tarfile.open(self.backup) as backup:
            return backup.extractfile(DUMP).read()

    def make_home(self, home, programs_home):
        """The home as the release left it. `qapu restore_backup` would not do, since it holds back commands."""
        with tarfile.open(self.backup) as backup:
            for member in backup:
                if member.isfile() and member.name != DUMP:
                    file = home.path / member.name
                    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    file.write_bytes(backup.extractfile(member).read())
        databases.restore_into_home(self.dump(), home, programs_home)


RELEASES = {folder.name: Release(folder) for folder in sorted(Path(__file__).with_name("recorded").iterdir())}
