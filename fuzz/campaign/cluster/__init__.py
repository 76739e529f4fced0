"""Workers on a Dask cluster."""

import importlib.util
from contextlib import AbstractContextManager, closing

from stridefuzz.campaign.site import Site
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.targets.extras import pip_command


def open_site(cluster: str | None) -> AbstractContextManager[Site]:
    if cluster is None:
        return closing(Site())
    if not cluster.strip():
        # Dask would start a cluster of its own, with open ports.
        raise BadInput("--cluster needs the address of a Dask scheduler, such as tcp://host:8786")
    if not importlib.util.find_spec("distributed"):
        raise Untested(f"--cluster needs Dask; run: {pip_command('dask')}")
    from stridefuzz.campaign.cluster.near import connect

    return connect(cluster)
