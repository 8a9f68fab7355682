"""`python -m spectralreg`."""

from spectralreg.cli import main

raise SystemExit(main())
