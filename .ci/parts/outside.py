"""Runs other projects' OpenCL tests under `gpurt exec` and on PoCL, and compares the outcomes.

    python .ci/parts/outside.py FOLDER [SUITE...] [--pocl FILE.icd]

FOLDER keeps PyOpenCL's source and all outcomes. A test that has an outcome there is not run again.
Without --pocl nothing is compared, and every test that needs only OpenCL 1.2 must pass.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

LEAST_SHARE = 0.98
PYOPENCL = ("wrapper", "array", "clmath", "algorithm")
SILX_DOWNLOADS = ("backprojection", "projection", "linalg", "image")
CLBLAST = "xswap xscal xaxpy xdot xnrm2 xasum xamax xgemv xger xspmv xsyrk xomatcopy"
BEYOND_1_2 = re.compile(r"svm|spirv|buffer_device_address")


def pyopencl_tests(folder):
    version = metadata.version("pyopencl")
    tests = folder / f"pyopencl-{version}" / "test"
    if not tests.is_dir():
        download = f"-m pip download -q --no-deps --no-binary pyopencl pyopencl=={version} -d".split()
        subprocess.run([sys.executable, *download, folder], check=True)
        with tarfile.open(folder / f"pyopencl-{version}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return [tests / f"test_{name}.py" for name in PYOPENCL]


def silx_tests(folder):
    """All but those that download their data."""
    tests = Path(metadata.distribution("silx").locate_file("silx/opencl"))
    left_out = {tests / "test" / f"test_{name}.py" for name in SILX_DOWNLOADS}
    return sorted(set(tests.rglob("test_*.py")) - left_out)


def run_pytest(files, prefix, environment, results, options):
    """Starts again after a crash, with the tests that are left."""
    inherited = filter(None, [environment.get("PYTHONPATH")])
    environment = environment | {
        "OUTSIDE_RESULTS": str(results),
        "OUTSIDE_SECONDS": str(options.seconds),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).resolve().parent), *inherited]),
    }
    pytest = f"-m pytest -q --tb=short -p outside_plugin -p no:cacheprovider -c {os.devnull}".split()
    if options.jobs > 1:
        pytest += f"-n {options.jobs} --dist worksteal --max-worker-restart 0".split()
    root = Path(os.path.commonpath(files)).parent
    command = [*prefix, sys.executable, *pytest, "-k", options.only, "--rootdir", root, *files]
    with results.with_suffix(".log").open("a") as log:
        while True:
            before = outcomes(results)
            status = subprocess.call(command, env=environment, stdout=log, stderr=log)
            if not any(
                found[0] == "crashed" for name, found in outcomes(results).items() if name not in before
            ):
                break
    if status not in (0, 1, 5):
        sys.exit(f"pytest ended with status {status}; see {log.name}")


def run_clblast(prefix, environment, results, options):
    """A test is a routine in one precision, which is compared with the CPU's BLAS on many shapes."""

    def run(routine):
        log = results.with_suffix(f".{routine}.log")
        command = [*prefix, "prlimit", f"--cpu={options.seconds * 5}", f"clblast_test_{routine}"]
        with log.open("w") as file:
            subprocess.call(command, env=environment, stdout=file, stderr=file)
        for part in log.read_text(errors="replace").split("Starting tests for the")[1:] or ["'start'"]:
            name = re.search(r"'(\w+)'", part)[1]
            counts = {word: int(count) for count, word in re.findall(r"(\d+) test\(s\) (\w+)", part)}
            outcome = "passed" if counts.get("passed") and not counts["failed"] else "failed"
            outcome = "skipped" if "All tests skipped" in part else outcome
            with results.open("a") as file:
                print(json.dumps([f"{routine}/{name}", outcome, str(counts), 0]), file=file)

    done = {name.split("/")[0] for name in outcomes(results)}
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(run, [each for each in CLBLAST.split() if options.only in each and each not in done]))


def outcomes(results):
    return {name: rest for name, *rest in map(json.loads, results.read_text().splitlines())}


def compare(suite, ours, theirs=None):
    """Gives the counts of the tests that should pass, and of those that do."""
    names = [name for name, (outcome, *_) in theirs.items() if outcome == "passed"] if theirs else list(ours)
    found = {name: ours.get(name, ["not run", ""]) for name in names if not BEYOND_1_2.search(name)}
    for name, (outcome, detail, *_) in found.items():
        if outcome != "passed":
            print(f"  {outcome}: {name}: {' '.join(detail.split())}")
    counts = Counter(outcome for outcome, *_ in found.values())
    on_pocl = f"{len(names)} of {len(theirs)} pass on PoCL, and " if theirs else ""
    print(f"{suite}: {on_pocl}{len(found)} need only OpenCL 1.2: {dict(counts)}")
    return len(found), counts["passed"]


SUITES = {"pyopencl": pyopencl_tests, "silx": silx_tests, "clblast": None}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--pocl", help="PoCL's .icd file")
    parser.add_argument("--runtime", default="reference")
    parser.add_argument("--jobs", type=int, default=1, help="tests at a time")
    parser.add_argument("--seconds", type=int, default=300, help="of the processor, for each test")
    parser.add_argument(
        "--only", default="", help="a part of the tests' names, or an expression of pytest's -k"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    common = os.environ | {"XDG_CACHE_HOME": str(options.folder / "cache")}
    through = [sys.executable, "-m", "gpurt", "exec", "--runtime", options.runtime, "--"]
    sides = {options.runtime: (through, common)}
    if options.pocl:
        sides["pocl"] = [], common | {"OCL_ICD_VENDORS": options.pocl}
    totals = []
    for suite in options.suites or SUITES:
        files = [options.folder / f"{suite}-{side}.jsonl" for side in sides]
        for results, (prefix, environment) in zip(files, sides.values(), strict=True):
            results.touch()
            if tests := SUITES[suite]:
                run_pytest(tests(options.folder), prefix, environment, results, options)
            else:
                run_clblast(prefix, environment, results, options)
        totals.append(compare(suite, *map(outcomes, files)))
    wanted, passed = map(sum, zip(*totals, strict=True))
    print(f"{passed} of {wanted} pass")
    share = LEAST_SHARE if options.pocl else 1
    if passed < share * wanted or not wanted:
        sys.exit(f"at least {share:.0%} must")


if __name__ == "__main__":
    main()
