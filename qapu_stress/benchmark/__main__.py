import os
import sys

import django

# The scenarios create their rows from coroutines. While they time something, they query only in threads.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
django.setup()

from qapu_stress.benchmark.run import main  # noqa: E402  (needs the apps loaded)

main(sys.argv[1:])
