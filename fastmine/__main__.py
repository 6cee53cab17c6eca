from fastmine.cli import main

raise SystemExit(main())
