import sys

import django

django.setup()

from qapu_stress.benchmark.run import main  # noqa: E402  (needs the apps loaded)

main(sys.argv[1:])
