"""A logical device, which owns every object that one runtime makes."""

import ctypes
import threading
import weakref
from collections import deque
from collections.abc import Callable
from ctypes import byref
from functools import partial
from typing import Any

from gpurt import Error, RuntimeUnavailable
from gpurt_vulkan import api, structs
from gpurt_vulkan.physical import Physical
from gpurt_vulkan.structs import array

_MOST_QUEUES = 3  # NVIDIA's driver takes 30 ms to make and destroy each, and serves one process at a time.


class Device:
    """`lock` guards what Vulkan leaves to its caller to guard: the queues and the pool of command buffers."""

    def __init__(self, physical: Physical) -> None:
        self.physical = physical
        self.lock = threading.RLock()
        self.closed = False
        self._lost = False
        self._ends: dict[weakref.ref[Any], list[Callable[[], object]]] = {}
        self._dropped: deque[weakref.ref[Any]] = deque()

        count = min(physical.family.queueCount, _MOST_QUEUES)
        queues = structs.DeviceQueueCreateInfo(
            queueFamilyIndex=physical.family_index,
            queueCount=count,
            pQueuePriorities=array(ctypes.c_float, *[0.5] * count),
        )
        info = structs.DeviceCreateInfo(
            pNext=physical.feature_chain(),
            queueCreateInfoCount=1,
            pQueueCreateInfos=queues,
            enabledExtensionCount=len(physical.extensions),
            ppEnabledExtensionNames=array(ctypes.c_char_p, *map(str.encode, sorted(physical.extensions))),
        )
        try:
            doing = f"opening {physical.name}"
            self.handle = api.created(doing, physical.vk.CreateDevice, physical.handle, byref(info), None)
        except Error as error:
            raise RuntimeUnavailable(str(error)) from None
        self.vk = api.Functions(partial(physical.vk.GetDeviceProcAddr, self.handle))
        self.queues = [
            api.created(doing, self.vk.GetDeviceQueue, self.handle, physical.family_index, index)
            for index in range(count)
        ]
        self._pool = self.create(
            self,
            "CommandPool",
            flags=api.COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            queueFamilyIndex=physical.family_index,
        )

    def check(self, result: int, doing: str) -> int:
        """A lost device stays lost, though a driver may report that only once."""
        self._lost |= result == api.ERROR_DEVICE_LOST
        return api.check(api.ERROR_DEVICE_LOST if self._lost else result, doing)

    def create(self, owner: object, kind: str, **fields: object) -> int:
        """An object that lasts as long as `owner`."""
        info = structs.STRUCTS[f"{kind}CreateInfo"](**fields)
        handle = api.created(
            f"making a {kind}", getattr(self.vk, f"Create{kind}"), self.handle, byref(info), None
        )
        self.at_end(owner, partial(getattr(self.vk, f"Destroy{kind}"), self.handle, handle, None))
        return handle

    def command_buffer(self, owner: object, level: int) -> int:
        info = structs.CommandBufferAllocateInfo(commandPool=self._pool, level=level, commandBufferCount=1)
        with self.lock:
            handle = api.created(
                "recording commands", self.vk.AllocateCommandBuffers, self.handle, byref(info)
            )
        handles = array(ctypes.c_uint64, handle)
        self.at_end(owner, partial(self.vk.FreeCommandBuffers, self.handle, self._pool, 1, handles))
        return handle

    def at_end(self, owner: object, destroy: Callable[[], object]) -> None:
        """Has `destroy` called by the first sweep after `owner` is dropped, or else on closing.

        The collector may run in any thread or in a forked child, so it only notes the drop. Its callback is
        no Python function, because Ctrl-C would be swallowed in one.
        """
        self._ends.setdefault(weakref.ref(owner, self._dropped.append), []).append(destroy)

    def end(self, owner: object) -> None:
        """Destroys an owner's objects now."""
        self._end(weakref.ref(owner))

    def sweep(self) -> None:
        with self.lock:
            while self._dropped:
                self._end(self._dropped.popleft())

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self.vk.DeviceWaitIdle(self.handle)
            while self._ends:
                self._end(next(reversed(self._ends)))
            self.vk.DestroyDevice(self.handle, None)

    def _end(self, owner: weakref.ref[Any]) -> None:
        for destroy in reversed(self._ends.pop(owner, [])):
            destroy()
