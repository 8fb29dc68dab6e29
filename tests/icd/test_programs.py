import ctypes

import numpy as np
import pytest

from gpurt.icd.constants import CL
from tests.icd.opencl import Bench, callback, refused

STORE = "kernel void k(global int *x) { *x = VALUE; }"


def result_of(bench, program):
    out, kernel = bench.buffer(np.int32([0])), bench.cl.CreateKernel(program, "k")
    bench.set(kernel, out)
    bench.cl.EnqueueTask(bench.queue, kernel)
    bench.cl.ReleaseKernel(kernel)
    return bench.read(out)[0]


def binary_of(cl, program):
    binary = np.zeros(cl.GetProgramInfo(program, CL.PROGRAM_BINARY_SIZES).number, np.uint8)
    assert cl.raw("clGetProgramInfo", program, CL.PROGRAM_BINARIES, 8, [binary], None) == 0
    return binary


def loaded(bench, binary, status=None):
    return bench.cl.CreateProgramWithBinary(
        bench.context, 1, [bench.cl.device], [len(binary)], [binary], status
    )


def compiled(bench, text, options="", headers=()):
    program, headers = bench.source(text), dict(headers)
    lists = [list(map(bench.source, headers.values())), list(headers)] if headers else [None, None]
    bench.cl.CompileProgram(program, 0, None, options, len(headers), *lists, None, None)
    return program


def linked(bench, *programs, options=""):
    return bench.cl.LinkProgram(bench.context, 0, None, options, len(programs), programs, None, None)


def test_a_source_comes_in_pieces_and_builds_again_with_other_options(bench, cl):
    pieces, built = [STORE[:9] + "not this", STORE[9:20], STORE[20:]], []
    program = cl.CreateProgramWithSource(bench.context, 3, pieces, [9, 0, len(pieces[2]) + 1])
    assert cl.GetProgramInfo(program, CL.PROGRAM_SOURCE).text == STORE
    notify = callback(lambda *arguments: built.append(arguments), ctypes.c_size_t, ctypes.c_size_t)
    for value in (3, 4):
        cl.BuildProgram(program, 1, [cl.device], f"-D VALUE={value}", notify, value)
        assert result_of(bench, program) == value
    assert built == [(program, 3), (program, 4)]
    cl.CreateKernel(program, "k")
    with refused("INVALID_OPERATION"):
        cl.BuildProgram(program, 0, None, None, None, None)


def test_a_failed_build_leaves_a_log(bench, cl):
    program = bench.source(STORE)
    for options, code, logged in [
        ("-fast", "INVALID_BUILD_OPTIONS", "-fast"),
        ("", "BUILD_PROGRAM_FAILURE", "VALUE"),
    ]:
        with refused(code):
            cl.BuildProgram(program, 0, None, options, None, None)
        assert cl.GetProgramBuildInfo(program, cl.device, CL.PROGRAM_BUILD_STATUS).number == CL.BUILD_ERROR
        assert logged in cl.GetProgramBuildInfo(program, cl.device, CL.PROGRAM_BUILD_LOG).text
    with refused("INVALID_PROGRAM_EXECUTABLE"):
        cl.CreateKernel(program, "k")


def test_a_binary_keeps_its_options_and_a_damaged_one_is_refused(bench, cl):
    binary, status = binary_of(cl, bench.program(STORE, "-DVALUE=5")), np.int32([1])
    program = loaded(bench, binary, status)
    cl.BuildProgram(program, 0, None, None, None, None)
    assert (status[0], result_of(bench, program)) == (0, 5)
    for damaged in (binary[:-1], binary[:3], np.frombuffer(binary.tobytes().replace(b"=5", b"=6"), np.uint8)):
        with refused("INVALID_BINARY"):
            loaded(bench, damaged, status)
        assert status[0] == CL.INVALID_BINARY


def test_linked_units_keep_their_own_macros_and_static_names(anywhere, cl):
    common = """#include "lib/pair.h"
        typedef struct { int value; } Box;
        #define TEN 10
        static constant int table[] = {OWN};
        static inline __attribute__((always_inline)) int own(void) { Box box = {table[0]}; return box.value; }
    """
    header = {
        "lib/pair.h": "#ifndef PAIR\n#define PAIR\nstruct Pair { int a, b; };\nint sum(struct Pair);\n#endif"
    }
    first = compiled(
        anywhere, common + "int sum(struct Pair p) { return p.a + p.b + own(); }", "-DOWN=1", header
    )
    main = "kernel void k(global int *x) { *x = sum((struct Pair){100, own() * TEN}); }"
    second = compiled(anywhere, common + main, "-D OWN=2", header)
    library = loaded(anywhere, binary_of(cl, linked(anywhere, first, options="-create-library")))
    kind = cl.GetProgramBuildInfo(library, cl.device, CL.PROGRAM_BINARY_TYPE).number
    assert kind == CL.PROGRAM_BINARY_TYPE_LIBRARY
    assert result_of(anywhere, linked(anywhere, second, library)) == 121


def test_compiling_and_linking_fail_with_their_own_codes(bench, cl):
    caller = compiled(bench, "int f(void); " + STORE, "-DVALUE=f()")
    with refused("LINK_PROGRAM_FAILURE") as failure:
        linked(bench, caller)
    assert "'f'" in cl.GetProgramBuildInfo(failure.value.args[1], cl.device, CL.PROGRAM_BUILD_LOG).text
    for code, function in [
        ("COMPILE_PROGRAM_FAILURE", lambda: compiled(bench, STORE)),
        ("COMPILE_PROGRAM_FAILURE", lambda: compiled(bench, "", headers={"../outside.h": ""})),
        ("INVALID_COMPILER_OPTIONS", lambda: compiled(bench, "", "-fast")),
        ("INVALID_LINKER_OPTIONS", lambda: linked(bench, caller, options="-DX")),
        ("INVALID_OPERATION", lambda: linked(bench, bench.source(STORE))),
        ("INVALID_PROGRAM_EXECUTABLE", lambda: cl.CreateKernel(caller, "k")),
    ]:
        with refused(code):
            function()


MANY = """typedef struct { char tag; double value; } Tagged;
__attribute__((reqd_work_group_size(2, 1, 1)))
kernel void k(global long *out, float3 v, Tagged t, ushort u,
              global const volatile int *restrict none, local int *l)
{
    l[get_local_id(0)] = u;
    out[get_global_id(0)] = v.z + t.value + t.tag + l[get_local_id(0)] + (none == 0);
}
kernel void other(void) {}
"""


@pytest.fixture
def many(anywhere, cl):
    out, tagged = anywhere.buffer(np.zeros(4, np.int64)), np.dtype("i1,f8", align=True)
    values = np.float32([0, 0, 20, 0]), np.array((2, 300), tagged), np.uint16(60000), 0
    kernel = anywhere.kernel(MANY, out, *values)
    cl.SetKernelArg(kernel, 5, 8, None)
    return kernel, out


def test_every_kind_of_argument_arrives_with_the_grids_offset(anywhere, cl, many):
    cl.EnqueueNDRangeKernel(anywhere.queue, many[0], 1, [1], [2], [2])
    assert anywhere.read(many[1], np.int64) == [0, 60323, 60323, 0]


def test_a_kernel_describes_itself(anywhere, cl, many):
    kernel = many[0]
    program = cl.GetKernelInfo(kernel, CL.KERNEL_PROGRAM).number
    assert cl.GetProgramInfo(program, CL.PROGRAM_KERNEL_NAMES).text == "k;other"
    assert cl.GetKernelWorkGroupInfo(kernel, None, CL.KERNEL_COMPILE_WORK_GROUP_SIZE).words == [2, 1, 1]
    assert cl.GetKernelWorkGroupInfo(kernel, cl.device, CL.KERNEL_LOCAL_MEM_SIZE).number == 8
    space, access, kind, qualifiers, name = (cl.GetKernelArgInfo(kernel, 4, 0x1196 + i) for i in range(5))
    assert (space.number, access.number) == (CL.KERNEL_ARG_ADDRESS_GLOBAL, CL.KERNEL_ARG_ACCESS_NONE)
    assert (kind.text, qualifiers.number, name.text) == ("int*", 7, "none")


def test_kernels_are_listed_in_the_sources_order(bench, cl):
    program = bench.program(
        "#define K(x) kernel void x##_made() {}\nkernel void z() {} K(a) kernel void b() {}"
    )
    assert cl.GetProgramInfo(program, CL.PROGRAM_KERNEL_NAMES).text == "z;b;a_made"
    cl.CreateKernelsInProgram(program, 3, kernels := np.zeros(3, np.uint64), None)
    assert cl.GetKernelInfo(kernels[0], CL.KERNEL_FUNCTION_NAME).text == "z"


def test_bad_arguments_and_grids_get_the_specifications_codes(bench, cl):
    program, queue, word = bench.program(MANY), bench.queue, np.zeros(1, np.uint64)
    kernels = np.zeros(2, np.uint64)
    cl.CreateKernelsInProgram(program, 2, kernels, None)
    kernel, other = kernels.tolist()
    for code, function, *arguments in [
        ("INVALID_KERNEL_NAME", cl.CreateKernel, program, "absent"),
        ("INVALID_VALUE", cl.CreateKernelsInProgram, program, 1, kernels, None),
        ("INVALID_ARG_INDEX", cl.SetKernelArg, kernel, 6, 8, word),
        ("INVALID_ARG_SIZE", cl.SetKernelArg, kernel, 0, 4, word),
        ("INVALID_ARG_SIZE", cl.SetKernelArg, kernel, 3, 4, word),
        ("INVALID_ARG_SIZE", cl.SetKernelArg, kernel, 5, 0, None),
        ("INVALID_ARG_VALUE", cl.SetKernelArg, kernel, 3, 2, None),
        ("INVALID_ARG_VALUE", cl.SetKernelArg, kernel, 5, 8, word),
        ("INVALID_MEM_OBJECT", cl.SetKernelArg, kernel, 0, 8, [queue]),
        ("INVALID_KERNEL_ARGS", cl.EnqueueNDRangeKernel, queue, kernel, 1, None, [2], [2]),
        ("INVALID_CONTEXT", cl.EnqueueTask, Bench(cl).queue, other),
        ("INVALID_WORK_DIMENSION", cl.EnqueueNDRangeKernel, queue, other, 4, None, [1] * 4, None),
        ("INVALID_GLOBAL_WORK_SIZE", cl.EnqueueNDRangeKernel, queue, other, 1, None, [0], None),
        ("INVALID_GLOBAL_OFFSET", cl.EnqueueNDRangeKernel, queue, other, 1, [2**64 - 1], [2], None),
        ("INVALID_WORK_GROUP_SIZE", cl.EnqueueNDRangeKernel, queue, other, 1, None, [5], [2]),
        ("INVALID_WORK_GROUP_SIZE", cl.EnqueueNDRangeKernel, queue, other, 2, None, [128, 64], [128, 64]),
        ("INVALID_WORK_GROUP_SIZE", cl.EnqueueNDRangeKernel, queue, kernel, 1, None, [4], [4]),
        ("INVALID_WORK_GROUP_SIZE", cl.EnqueueNDRangeKernel, queue, kernel, 1, None, [4], None),
    ]:
        with refused(code):
            function(*arguments)


def test_a_profiles_limits_apply(cl, start):
    bench = start("reference:nvidia")
    with refused("INVALID_WORK_ITEM_SIZE"):
        cl.EnqueueNDRangeKernel(
            bench.queue, bench.kernel("kernel void k() {}"), 3, None, [1, 1, 128], [1, 1, 128]
        )
    kernel = bench.kernel("kernel void k(local int *x) {}")
    cl.SetKernelArg(kernel, 0, 1 << 20, None)
    with refused("OUT_OF_RESOURCES"):
        bench.launch(kernel, 1)


@pytest.mark.parametrize(
    ("flags", "statement", "kinds"),
    [
        (CL.MEM_READ_ONLY, "*x = 1", ["read-only"]),
        (CL.MEM_READ_ONLY, "*y = *x", []),
        (CL.MEM_WRITE_ONLY, "*y = *x", ["read-only"]),
        (CL.MEM_WRITE_ONLY, "*x = 1", []),
        (CL.MEM_READ_WRITE, "*y = ((global char *)x)[5]", []),
        (CL.MEM_READ_WRITE, "*y = x[1]", ["out-of-bounds"]),
    ],
)
def test_a_buffers_flags_and_exact_size_are_checked(checking, sent, flags, statement, kinds):
    x, y = checking.buffer(np.ones(6, np.int8), flags | CL.MEM_COPY_HOST_PTR), checking.buffer(np.int32([0]))
    checking.launch(
        checking.kernel(f"kernel void k(global int *x, global int *y) {{ {statement}; }}", x, y), 1
    )
    assert [each["finding"]["kind"] for each in sent()] == kinds
