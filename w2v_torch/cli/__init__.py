"""The command line. `main` runs a verb from one of the other modules."""

import sys


def report(error: BaseException) -> None:
    message = " ".join(str(error).splitlines()) or "out of memory"
    print(f"w2v: error: {message}", file=sys.stderr)
