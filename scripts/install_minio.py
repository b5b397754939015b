"""Install MinIO, the S3 server that the tests run, from conda-forge into the given folder."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def install_minio(prefix: str) -> None:
    packages = await solve(
        ["conda-forge"], ["minio-server"], virtual_packages=VirtualPackage.detect()
    )
    await install(packages, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_minio(sys.argv[1]))
    # rattler's threads can crash an interpreter that is shutting down, after all is installed.
    os._exit(0)
