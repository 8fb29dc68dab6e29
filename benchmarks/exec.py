"""What `gpurt exec` costs, on a C program that calls OpenCL and CLBlast.

    python benchmarks/exec.py oclgrind [--size 256]         beside `oclgrind --data-races`, best of 3 runs
    python benchmarks/exec.py launch [--runtime cuda]       the processor time added to a launch
    python benchmarks/exec.py sgemm [--runtime cuda]        beside the first OpenCL driver, at --size 4096

On Debian: apt install gcc ocl-icd-opencl-dev libclblast1 oclgrind. OCL_ICD_VENDORS chooses the driver.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpurt

SAXPY = (
    "kernel void saxpy(int n, float a, global const float *x, global float *y)"
    " { const int i = get_global_id(0); if (i < n) y[i] += a * x[i]; }"
)
LAUNCHES = 200
RUNS = 3


def run(*command, retries=3):
    """The time that the program printed, and that of its whole process."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode == -signal.SIGABRT and command[0] == "oclgrind" and retries:
        return run(*command, retries=retries - 1)  # Version 21.10 corrupts its heap in some runs.
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return float(done.stdout.split()[-1]), time.perf_counter() - start


def through(spec):
    return sys.executable, "-m", "gpurt", "exec", "--runtime", spec, "--"


def oclgrind(host, spec, size):
    """A first, tiny run builds the platform's stub, and the bytecode that an installed gpurt comes with."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(host.with_name("bytecode"))
    run(*through("reference"), host, "sgemm", 8, 1)
    job = host, "sgemm", size or 256, 1
    tools = through("reference"), ("oclgrind", "--data-races")
    ours, theirs = (min(run(*tool, *job)[1] for _ in range(RUNS)) for tool in tools)
    print(f"SGEMM {job[2]}^3: gpurt exec {ours:.2f} s, Oclgrind {theirs:.1f} s, ratio {theirs / ours:.1f}")


def launch(host, spec, size):
    with gpurt.open(spec) as rt:
        kernel, grid = rt.build(SAXPY).kernel("saxpy"), gpurt.Grid(global_size=64, local_size=64)
        x, y, times = rt.empty(64), rt.empty(64), []
        for _ in range(20):
            start = time.thread_time()
            for _ in range(LAUNCHES):
                kernel.launch(grid, 0, 2.0, x, y)
            times.append((time.thread_time() - start) / LAUNCHES)
            rt.finish()
    print(f"{spec}: a launch from Python takes {min(times) * 1e6:.1f} us")
    for arguments in (0, 4):
        seconds = run(*through(spec), host, "launch", LAUNCHES, arguments)[0]
        print(f"the platform adds {(seconds - min(times)) * 1e6:.1f} us, with {arguments} arguments set")


def sgemm(host, spec, size):
    job = host, "sgemm", size or 4096, 10
    ours, theirs = (2e-9 * job[2] ** 3 / run(*tool, *job)[0] for tool in (through(spec), ()))
    print(f"SGEMM {job[2]}^3: {spec} {ours:.1f} GFLOP/s, the driver {theirs:.1f}, ratio {ours / theirs:.2f}")


def main():
    jobs = {job.__name__: job for job in (oclgrind, launch, sgemm)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--runtime", default="auto", metavar="SPEC")
    parser.add_argument("--size", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        host, source = Path(folder, "host"), Path(__file__).with_name("exec") / "host.c"
        libraries = "-lOpenCL", "-l:libclblast.so.1"
        subprocess.run(["cc", "-O2", f'-DSAXPY="{SAXPY}"', source, "-o", host, *libraries], check=True)
        jobs[options.job](host, options.runtime, options.size)


if __name__ == "__main__":
    main()
