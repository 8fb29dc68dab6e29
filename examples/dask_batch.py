"""Spreads one batch of images over a local Dask cluster, a device a worker.

    python examples/dask_batch.py [SPEC]...

With no spec it takes the device of `auto`, and the others of its runtime and kind. A spec may be given twice.
"""

import os
import sys

import numpy as np
from distributed import Client, LocalCluster

import gpurt

SOURCE = """
kernel void smooth(global const float *src, global float *dst) {
    int x = get_global_id(0), width = get_global_size(0);
    size_t row = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * width;
    dst[row + x] = (src[row + max(x - 1, 0)] + src[row + x] + src[row + min(x + 1, width - 1)]) / 3;
}
"""


def smooth(kernel: gpurt.Kernel, images: np.ndarray) -> tuple[np.ndarray, str]:
    """Runs in a worker, where the first kernel to arrive opened the runtime and the others found it open."""
    rt = kernel.runtime
    result = rt.empty(images.shape, np.float32)
    kernel.launch(gpurt.Grid(global_size=images.shape, order="zyx"), rt.upload(images), result)
    return result.read(), f"{rt.device.spec} in process {os.getpid()}"


def default_specs() -> list[str]:
    """One runtime's, since two runtimes may list the same card."""
    with gpurt.open() as rt:
        best = rt.device
    family = best.spec.partition(":")[0]
    if best.simulated:
        return [best.spec]
    return [each.spec for each in gpurt.devices() if each.spec.startswith(family) and each.kind == best.kind]


def main(specs: list[str]) -> None:
    batch = np.random.default_rng(0).random((32, 48, 64), np.float32)
    # A fault in the source shows here. The kernels then travel as a spec and a source.
    kernels = [gpurt.open(spec).build(SOURCE).kernel("smooth") for spec in specs]

    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=len(specs), threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        homes = list(zip(kernels, client.nthreads(), strict=True))
        futures = []
        for number, part in enumerate(np.array_split(batch, 4 * len(specs))):
            kernel, worker = homes[number % len(homes)]
            futures.append(client.submit(smooth, kernel, part, workers=[worker], pure=False))
        parts, places = zip(*client.gather(futures), strict=True)

    edged = np.pad(batch, [(0, 0), (0, 0), (1, 1)], mode="edge")
    expected = (edged[..., :-2] + batch + edged[..., 2:]) / 3
    np.testing.assert_allclose(np.concatenate(parts), expected, rtol=1e-6)
    for place in dict.fromkeys(places):
        print(f"{places.count(place)} parts ran on {place}")
    print(f"all {len(batch)} images agree with numpy")


if __name__ == "__main__":
    main(sys.argv[1:] or default_specs())
