import sys

import django

django.setup()

from apps.ops.benchmark.run import main  # noqa: E402  (needs the apps loaded)

main(sys.argv[1:])
