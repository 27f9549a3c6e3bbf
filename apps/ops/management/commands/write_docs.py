from pathlib import Path

from django.core.management import BaseCommand, CommandError

from apps.ops.generated_docs import PAGES


class Command(BaseCommand):
    help = "Write the generated pages into docs/. Run it from the root of a clone."

    def handle(self, **options: object) -> None:
        if not Path("docs").is_dir():
            raise CommandError("There is no docs folder here.")
        for name, page in PAGES.items():
            Path("docs", name).write_text(page(), encoding="utf-8")
