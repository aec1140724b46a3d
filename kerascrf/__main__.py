from kerascrf.cli import main

raise SystemExit(main())
