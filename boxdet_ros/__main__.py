"""`python -m boxdet_ros` is the `boxdet` command."""

import sys

from boxdet_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
