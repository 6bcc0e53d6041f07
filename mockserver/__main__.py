"""`python -m mockserver` is `jev-mock`."""

from .cli import main

raise SystemExit(main())
