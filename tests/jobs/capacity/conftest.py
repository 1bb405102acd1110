import pytest

from tests.support.catalog import set_up_sites


@pytest.fixture(autouse=True)
def sites(org):
    """For 8 H100, `hpc` asks $28 an hour and `kube` $36. AWS's spot costs $20."""
    set_up_sites(
        """
clusters:
  - {name: kube, usd_per_gpu_hour: {H100: "4.50", H200: "4.50"}}
  - name: hpc
    usd_per_gpu_hour: {H100: "3.50"}
    commitment: {usd_per_month: "15000", from: 2020-01-01}
"""
    )
