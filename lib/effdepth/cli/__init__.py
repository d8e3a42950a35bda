"""The `effdepth` command."""

import io
import os
import signal
import sys
from contextlib import suppress

from effdepth.errors import EffdepthError

_INTERRUPTED = 130


def main() -> None:
    # Workers and kernels would otherwise look for modules in the working folder first, and run a random.py there.
    os.environ["PYTHONSAFEPATH"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a Windows pipe is cp1252, which has no ε
    for name in ("SIGTERM", "SIGHUP"):
        with suppress(AttributeError):  # Windows has no SIGHUP
            if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
                signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        # Each worker imports this module again, and needs none of what the commands do.
        from effdepth.cli.commands import invoke

        sys.exit(invoke(sys.argv[1:]))
    except KeyboardInterrupt:
        print("\nStopped. The same command continues from the checkpoints.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
    except EffdepthError as error:
        sys.exit(f"effdepth: {error}")
    except MemoryError:
        sys.exit("effdepth: There is not enough free memory. Use less data or a smaller network, or close other work.")
    except OSError as error:
        sys.exit(f"effdepth: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
