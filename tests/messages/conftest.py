import pytest

from vgc_multiplayer.messages.catalogue import Catalogue


@pytest.fixture(scope="module")
def catalogue_from(tmp_path_factory):
    def catalogue_from(source):
        path = tmp_path_factory.mktemp("header") / "game.hpp"
        path.write_text(source)
        return Catalogue(path)

    return catalogue_from
