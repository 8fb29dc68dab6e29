/* What a loader asks as it starts. It holds a lock then, and Python code here would let another thread take
 * the GIL and wait for that lock. This follows stub.c and its forwarders in one translation unit. */
static int clGetPlatformIDs(uint32_t room, void **platforms, uint32_t *count)
{
    if (platforms && room)
        *platforms = &platform;
    if (count)
        *count = 1;
    return (platforms ? room : !!count) ? CL_SUCCESS : CL_INVALID_VALUE;
}

static int answer(const void *value, size_t size, size_t room, void *place, size_t *size_place)
{
    if (!value || (place && room < size))
        return CL_INVALID_VALUE;
    if (place)
        memcpy(place, value, size);
    if (size_place)
        *size_place = size;
    return CL_SUCCESS;
}

static int clGetPlatformInfo(void *handle, uint32_t name, size_t room, void *place, size_t *size)
{
    const char *text = PLATFORM_INFO(name);
    if (handle && handle != &platform)
        return CL_INVALID_PLATFORM;
    return answer(text, text ? strlen(text) + 1 : 0, room, place, size);
}

void *clGetExtensionFunctionAddress(const char *name)
{
    return !strcmp(name, "clIcdGetPlatformIDsKHR") ? (void *)clGetPlatformIDs
         : !strcmp(name, "clGetPlatformInfo")      ? (void *)clGetPlatformInfo : NULL;
}

static void *clGetExtensionFunctionAddressForPlatform(void *handle, const char *name)
{
    return handle == &platform && name ? clGetExtensionFunctionAddress(name) : NULL;
}

/* The library is a layer too, which hides the other platforms from all but gpurt's runtime. The loader would give a
 * call that names no platform to its first driver, so the layer takes those calls too. The numbers are their slots. */
static void **loader;
#define CHOSEN(slot, name, is_ours) ((__typeof__(&name))(!opening && (is_ours) ? dispatch : loader)[slot])

static int platforms(uint32_t room, void **place, uint32_t *count)
{
    return CHOSEN(0, clGetPlatformIDs, 1)(room, place, count);
}

static int platform_info(void *handle, uint32_t name, size_t room, void *place, size_t *size)
{
    return CHOSEN(1, clGetPlatformInfo, !handle)(handle, name, room, place, size);
}

static word devices(word handle, word type, uint32_t room, word place, word count)
{
    return CHOSEN(2, clGetDeviceIDs, !handle)(handle, type, room, place, count);
}

static word context(word properties, word type, word notify, word data, word status)
{
    return CHOSEN(5, clCreateContextFromType, 1)(properties, type, notify, data, status);
}

int clGetLayerInfo(uint32_t name, size_t room, void *place, size_t *size)
{
    return answer(name == 0x4240 /* CL_LAYER_API_VERSION */ ? &(uint32_t){100} : NULL, 4, room, place, size);
}

int clInitLayer(uint32_t slots, void **next, uint32_t *count, void ***table)
{
    static void *layer[SLOTS] = {platforms, platform_info, devices, [5] = context};
    if (opening) /* This loader is the runtime's own. */
        return CL_INVALID_OPERATION;
    loader = next, *count = 6, *table = layer;
    return CL_SUCCESS;
}

/* ocl-icd 2.3.5 rejects a layer that lacks these two. The first adds a parameter, which is of no use here. */
int clInitLayerWithProperties(uint32_t, void **, uint32_t *, void ***) __attribute__((alias("clInitLayer")));
int clDeinitLayer(void) { return CL_SUCCESS; }
