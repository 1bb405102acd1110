import pytest

from tests.support.catalog import set_up_sites


@pytest.fixture
def volumes(org):
    set_up_sites(
        """
        volumes:
          - {name: ckpt, site: kube, teams: [search]}
          - {name: frames, site: kube, teams: [vision]}
          - {name: far, site: aws, teams: [search]}
        """
    )
