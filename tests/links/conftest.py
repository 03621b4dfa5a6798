import pytest

from trocar.links import Wiring, open_link


@pytest.fixture
def opened():
    """Opens links, and closes them after the test."""
    links = []

    def open_one(link_type, reads=(), writes=(), as_device=False, **settings):
        links.append(open_link(link_type, settings, Wiring(reads, writes, as_device)))
        return links[-1]

    yield open_one
    for link in links:
        link.close()
