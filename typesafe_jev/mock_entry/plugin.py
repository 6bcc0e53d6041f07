"""Loads the pytest plugin. If another `mockserver` package hides ours, only the tests that need it fail."""

import pytest

from . import why_mock_is_hidden

_problem = why_mock_is_hidden()
if _problem is None:
    pytest_plugins = ["mockserver.pytest_plugin"]
else:
    # The setting and the marker are still declared, so that pytest's strict modes accept a project's files.

    def pytest_addoption(parser: pytest.Parser) -> None:
        parser.addini("jev_mock_sealed", "unavailable: the Jev mock is hidden", type="bool")

    def pytest_configure(config: pytest.Config) -> None:
        config.addinivalue_line("markers", "jev_mock: unavailable: the Jev mock is hidden")

    def pytest_report_header() -> str:
        return f"jev-mock: {_problem}"

    def pytest_runtest_setup(item: pytest.Item) -> None:
        # A test that asked for a seal must not run without one.
        is_sealed = item.config.getini("jev_mock_sealed")
        fixtures = getattr(item, "fixturenames", ())
        uses_fixture = any(name.startswith(("jev_mock", "jev_url")) for name in fixtures)
        if is_sealed or uses_fixture or item.get_closest_marker("jev_mock"):
            pytest.fail(str(_problem), pytrace=False)
