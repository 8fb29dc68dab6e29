"""The table of OpenCL's functions, from which the stub's C and the Python entry points are both made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

# In the order of the loader's dispatch table. A minus marks what is refused: what OpenCL 1.2 lacks or leaves
# optional. Besides handles and C's types, a parameter may be one of these groups:
#   query     a name, and where its answer goes. The implementation takes the name, and gives bytes
#   order     a wait list, and where the new event goes. The implementation takes the three as one tuple
#   errcode   where the status goes, in a function that gives a pointer
#   pointer   no parameter: the function gives a pointer, and has no status
_TABLE = """
clGetPlatformIDs uint ptr ptr
clGetPlatformInfo platform query
clGetDeviceIDs platform ulong uint ptr ptr
clGetDeviceInfo device query
clCreateContext ptr uint ptr ptr ptr errcode
clCreateContextFromType ptr ulong ptr ptr errcode
clRetainContext context
clReleaseContext context
clGetContextInfo context query
clCreateCommandQueue context device ulong errcode
clRetainCommandQueue queue
clReleaseCommandQueue queue
clGetCommandQueueInfo queue query
-clSetCommandQueueProperty queue ulong uint ptr
clCreateBuffer context ulong size ptr errcode
clCreateImage2D context ulong ptr size size size ptr errcode
clCreateImage3D context ulong ptr size size size size size ptr errcode
clRetainMemObject mem
clReleaseMemObject mem
clGetSupportedImageFormats context ulong uint uint ptr ptr
clGetMemObjectInfo mem query
clGetImageInfo image query
clCreateSampler context uint uint uint errcode
clRetainSampler sampler
clReleaseSampler sampler
clGetSamplerInfo sampler query
clCreateProgramWithSource context uint ptr ptr errcode
clCreateProgramWithBinary context uint ptr ptr ptr ptr errcode
clRetainProgram program
clReleaseProgram program
clBuildProgram program uint ptr ptr ptr ptr
clUnloadCompiler
clGetProgramInfo program uint size ptr ptr
clGetProgramBuildInfo program device query
clCreateKernel program ptr errcode
clCreateKernelsInProgram program uint ptr ptr
clRetainKernel kernel
clReleaseKernel kernel
clSetKernelArg kernel uint size ptr
clGetKernelInfo kernel query
clGetKernelWorkGroupInfo kernel ptr query
clWaitForEvents uint ptr
clGetEventInfo event query
clRetainEvent event
clReleaseEvent event
clGetEventProfilingInfo event query
clFlush queue
clFinish queue
clEnqueueReadBuffer queue buffer uint size size ptr order
clEnqueueWriteBuffer queue buffer uint size size ptr order
clEnqueueCopyBuffer queue buffer buffer size size size order
clEnqueueReadImage queue image uint ptr ptr size size ptr order
clEnqueueWriteImage queue image uint ptr ptr size size ptr order
clEnqueueCopyImage queue image image ptr ptr ptr order
clEnqueueCopyImageToBuffer queue image buffer ptr ptr size order
clEnqueueCopyBufferToImage queue buffer image size ptr ptr order
clEnqueueMapBuffer queue buffer uint ulong size size order errcode
clEnqueueMapImage queue image uint ulong ptr ptr ptr ptr order errcode
clEnqueueUnmapMemObject queue mem ptr order
clEnqueueNDRangeKernel queue kernel uint ptr ptr ptr order
clEnqueueTask queue kernel order
-clEnqueueNativeKernel queue ptr ptr size uint ptr ptr order
clEnqueueMarker queue ptr
clEnqueueWaitForEvents queue uint ptr
clEnqueueBarrier queue
clGetExtensionFunctionAddress ptr pointer
-clCreateFromGLBuffer context ulong uint errcode
-clCreateFromGLTexture2D context ulong uint int uint errcode
-clCreateFromGLTexture3D context ulong uint int uint errcode
-clCreateFromGLRenderbuffer context ulong uint errcode
-clGetGLObjectInfo mem ptr ptr
-clGetGLTextureInfo mem query
-clEnqueueAcquireGLObjects queue uint ptr order
-clEnqueueReleaseGLObjects queue uint ptr order
-clGetGLContextInfoKHR ptr query
-clGetDeviceIDsFromD3D10KHR
-clCreateFromD3D10BufferKHR pointer
-clCreateFromD3D10Texture2DKHR pointer
-clCreateFromD3D10Texture3DKHR pointer
-clEnqueueAcquireD3D10ObjectsKHR
-clEnqueueReleaseD3D10ObjectsKHR
clSetEventCallback event int ptr ptr
clCreateSubBuffer buffer ulong uint ptr errcode
clSetMemObjectDestructorCallback mem ptr ptr
clCreateUserEvent context errcode
clSetUserEventStatus event int
clEnqueueReadBufferRect queue buffer uint ptr ptr ptr size size size size ptr order
clEnqueueWriteBufferRect queue buffer uint ptr ptr ptr size size size size ptr order
clEnqueueCopyBufferRect queue buffer buffer ptr ptr ptr size size size size order
-clCreateSubDevicesEXT device ptr uint ptr ptr
-clRetainDeviceEXT device
-clReleaseDeviceEXT device
-clCreateEventFromGLsyncKHR context ptr errcode
clCreateSubDevices device ptr uint ptr ptr
clRetainDevice device
clReleaseDevice device
clCreateImage context ulong ptr ptr ptr errcode
clCreateProgramWithBuiltInKernels context uint ptr ptr errcode
clCompileProgram program uint ptr ptr uint ptr ptr ptr ptr
clLinkProgram context uint ptr ptr uint ptr ptr ptr errcode
clUnloadPlatformCompiler platform
clGetKernelArgInfo kernel uint query
clEnqueueFillBuffer queue buffer ptr size size size order
clEnqueueFillImage queue image ptr ptr ptr order
clEnqueueMigrateMemObjects queue uint ptr ulong order
clEnqueueMarkerWithWaitList queue order
clEnqueueBarrierWithWaitList queue order
clGetExtensionFunctionAddressForPlatform platform ptr pointer
-clCreateFromGLTexture context ulong uint int uint errcode
-clGetDeviceIDsFromD3D11KHR
-clCreateFromD3D11BufferKHR pointer
-clCreateFromD3D11Texture2DKHR pointer
-clCreateFromD3D11Texture3DKHR pointer
-clCreateFromDX9MediaSurfaceKHR pointer
-clEnqueueAcquireD3D11ObjectsKHR
-clEnqueueReleaseD3D11ObjectsKHR
-clGetDeviceIDsFromDX9MediaAdapterKHR
-clEnqueueAcquireDX9MediaSurfacesKHR
-clEnqueueReleaseDX9MediaSurfacesKHR
-clCreateFromEGLImageKHR context ptr ptr ulong ptr errcode
-clEnqueueAcquireEGLObjectsKHR queue uint ptr order
-clEnqueueReleaseEGLObjectsKHR queue uint ptr order
-clCreateEventFromEGLSyncKHR context ptr ptr errcode
clCreateCommandQueueWithProperties context device ptr errcode
-clCreatePipe context ulong uint uint ptr errcode
-clGetPipeInfo mem query
-clSVMAlloc context ulong size uint pointer
-clSVMFree context ptr
-clEnqueueSVMFree queue uint ptr ptr ptr order
-clEnqueueSVMMemcpy queue uint ptr ptr size order
-clEnqueueSVMMemFill queue ptr ptr size size order
-clEnqueueSVMMap queue uint ulong ptr size order
-clEnqueueSVMUnmap queue ptr order
-clCreateSamplerWithProperties context ptr errcode
-clSetKernelArgSVMPointer kernel uint ptr
-clSetKernelExecInfo kernel uint size ptr
-clGetKernelSubGroupInfoKHR kernel device uint size ptr size ptr ptr
-clCloneKernel kernel errcode
-clCreateProgramWithIL context ptr size errcode
-clEnqueueSVMMigrateMem queue uint ptr ptr ulong order
-clGetDeviceAndHostTimer device ptr ptr
-clGetHostTimer device ptr
-clGetKernelSubGroupInfo kernel device uint size ptr size ptr ptr
-clSetDefaultDeviceCommandQueue context device queue
-clSetProgramReleaseCallback program ptr ptr
-clSetProgramSpecializationConstant program uint size ptr
-clCreateBufferWithProperties context ptr ulong size ptr errcode
-clCreateImageWithProperties context ptr ulong ptr ptr ptr errcode
-clSetContextDestructorCallback context ptr ptr
"""

_GROUPS = {"query": "uint size ptr ptr", "order": "uint ptr ptr", "errcode": "ptr", "pointer": ""}
_NARROW = {"uint": "uint32_t", "int": "int32_t"}


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[str, ...]
    offered: bool

    @property
    def c_types(self) -> list[str]:
        """One for each of C's parameters. All are integers or pointers, so only their widths matter."""
        parts = " ".join(_GROUPS.get(each, each) for each in self.parameters).split()
        return [_NARROW.get(part, "word") for part in parts]

    @property
    def gives_pointer(self) -> bool:
        return not {"errcode", "pointer"}.isdisjoint(self.parameters)


FUNCTIONS = tuple(
    Function(name.lstrip("-"), tuple(parameters), offered=not name.startswith("-"))
    for name, *parameters in map(str.split, _TABLE.strip().splitlines())
)

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}
F = TypeVar("F", bound=Callable[..., Any])


def implements(*names: str) -> Callable[[F], F]:
    """Registers a function. It gets objects for handles, and raises to give an error code."""

    def register(function: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(names, function))
        return function

    return register
