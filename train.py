"""Train a tagger: the same as `kerascrf train`."""

import sys

from kerascrf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
