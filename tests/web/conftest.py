import pytest

from tests.support.browser import open_browser, set_screen


@pytest.fixture(scope="session")
def one_browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def browser(one_browser):
    set_screen(one_browser, 1200)
    return one_browser
