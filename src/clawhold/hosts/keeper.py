"""The keeper's name in release 0.1.0, whose bridge still starts it after an upgrade in place."""

import sys

from clawhold.hosts.process.keeper import main

if __name__ == "__main__":
    main(*sys.argv[1:])
