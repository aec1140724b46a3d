"""Run the command line as `python -m kerascrf`."""

from kerascrf.cli import main

raise SystemExit(main())
