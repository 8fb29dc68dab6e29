# Vulkan on lavapipe: as a modest phone, then some large cases, the built-ins, the language model, and PyOpenCL's array tests.
source .ci/lavapipe.sh
once lavapipe conda_forge "${lavapipe_packages[@]}"
debian binutils g++ libpython3-dev python3-venv
use_python vulkan python3 cpu,llm,test
pip install -q --no-compile mako
use_lavapipe "$cache/lavapipe"
validation_works python

phone="shaderFloat64 shaderFloat16 shaderBufferInt64Atomics VK_KHR_workgroup_memory_explicit_layout"
_GPURT_VULKAN_WITHOUT="$phone VK_KHR_cooperative_matrix push_constants groups mapping reductions" \
    validated gpurt conformance -n "$jobs" --runtime vulkan ${only:+-k "$only"}
# Lavapipe computes 1 or 2 GFLOP/s on a core, so most large cases would take hours. They are for a GPU.
large="large and (add/ or sum/ or transpose/ or matvec/portable)"
gpurt conformance -n "$jobs" --full --runtime vulkan -k "${only:-$large}"
if [[ -z $only ]]; then
    GPURT_TEST_FULL=1 pytest -q -n "$jobs" tests/clc/spirv/test_mathematics.py
    GPURT_TEST_DRIVER=vulkan GPURT_CAMPAIGN=30 pytest -q -n "$jobs" \
        tests/clc/front/test_{built_ins,effects,expressions,library}.py tests/reference/compile/test_differential.py
fi
greedy() { python examples/llm/generate.py "Why is the sky blue?" --weights float32 --tokens 32 --runtime "$1" >"$scratch/$1"; }
greedy vulkan
greedy opencl:pocl
diff "$scratch/vulkan" "$scratch/opencl:pocl"
python .ci/parts/outside.py "$scratch/pyopencl" pyopencl --runtime vulkan --only "test_array${only:+ and $only}"
