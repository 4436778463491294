"""Debian's two MPIs, and the programs that come with them."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD

MPIS = ("openmpi", "mpich")
NETPIPE = {"openmpi": "NPopenmpi", "mpich": "NPmpich2"}
SYSTEM_PYTHON = "/usr/bin/python3"


def variables(interface: str = "lo", ucx_transports: str = "self,sm") -> dict[str, str]:
    """They keep both MPIs to one interface, and Open MPI from probing for hardware."""
    return {
        "UCX_NET_DEVICES": interface,
        "UCX_TLS": ucx_transports,
        "OMPI_MCA_btl_tcp_if_include": interface,
        "OMPI_MCA_oob_tcp_if_include": interface,
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader,tcp",
        "OMPI_MCA_osc": "^ucx",
    }


@functools.cache
def scenario(mpi: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=BUILD))
    atexit.register(shutil.rmtree, folder)
    source = Path(__file__).with_name("mpi_scenario.cpp")
    options = "-std=c++20", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"
    subprocess.run([f"mpicxx.{mpi}", *options, source, "-o", folder / mpi], check=True)
    return folder / mpi


def world(*here: int) -> list[str]:
    """What the scenario `world` prints, given the count of ranks on each rank's host."""
    size = len(here)
    return [
        f"rank {rank} of {size}, {count} here, program 0, sum {sum(range(size))}"
        for rank, count in enumerate(here)
    ]


def skip_unless_installed() -> None:
    needed = *(f"mpicxx.{each}" for each in MPIS), *NETPIPE.values(), "hpcc"
    missing = [each for each in needed if not shutil.which(each)]
    if missing or not os.environ["HAS_PMIX"]:
        print(f"skipped: there is no {', '.join(missing) or 'OpenPMIx in this build'}")
        sys.exit(77)
