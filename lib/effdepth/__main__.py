import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.path[0] == str(Path.cwd()) and Path(__file__).parents[1] != Path.cwd():
        del sys.path[0]  # `python -m` puts it there, and a random.py in it would be run
    from effdepth.cli import main

    main()
