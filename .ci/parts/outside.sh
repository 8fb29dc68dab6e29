# gpurt as an OpenCL platform: its tables against Khronos's headers, then other projects' programs against PoCL 7.
debian binutils g++ libpython3-dev opencl-c-headers clinfo clblast-tests python3-venv
once pocl7 conda_forge pocl-cpu=7
use_python outside python3 test
pip install -q --no-compile bitshuffle mako scipy silx

python .ci/parts/headers.py
for spec in reference reference:intel opencl:pocl; do
    OCL_ICD_VENDORS=$cache/pocl7/etc/OpenCL/vendors gpurt exec --runtime $spec -- clinfo >"$scratch/clinfo"
    grep -E 'Number of platforms +1$' "$scratch/clinfo"
    if grep '<.*error' "$scratch/clinfo"; then fail "clinfo met an error on $spec"; fi
done
python .ci/parts/outside.py "$scratch/outside" --pocl "$cache/pocl7/etc/OpenCL/vendors/pocl.icd" \
    --seconds 150 --jobs "$jobs" --only "$only"
