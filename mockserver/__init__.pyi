# The public names. Type checkers read this file, and so does `__init__.py`, to load each on first use.

from .errors import MockError as MockError
from .log import LoggedRequest as LoggedRequest
from .mock import MockJev as MockJev
from .rules.conditions import Asked as Asked
from .rules.rule import Rule as Rule
