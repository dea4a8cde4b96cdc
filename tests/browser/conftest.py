import pytest

from tests.browser.lab import server_and_browser


@pytest.fixture(scope="package", autouse=True)
def _one_server_and_browser():
    """They end with this package's tests, since Playwright's event loop would disturb others."""
    with server_and_browser():
        yield
