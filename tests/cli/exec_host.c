/* exec_host LOADER SOURCE [CHILDS_SOURCE]: launches a kernel from a thread, and another in a forked child.
 * It waits for neither, names no platform, and needs no OpenCL header. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CL(name) ((void *(*)())dlsym(loader, "cl" #name))
static void *loader, *device;

static void *launch(void *source)
{
    size_t items = 2;
    void *context = CL(CreateContextFromType)(NULL, 1L, NULL, NULL, NULL);
    void *queue = CL(CreateCommandQueue)(context, device, 0L, NULL);
    void *program = CL(CreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CL(BuildProgram)(program, 0, NULL, NULL, NULL, NULL);
    void *kernel = CL(CreateKernel)(program, "k", NULL), *buffer = CL(CreateBuffer)(context, 0L, 8L, NULL, NULL);
    CL(SetKernelArg)(kernel, 0, 8L, &buffer);
    CL(EnqueueNDRangeKernel)(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    return NULL;
}

int main(int count, char **words)
{
    unsigned platforms;
    char name[64];
    pthread_t thread;
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    fesetround(FE_UPWARD);
    loader = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    CL(GetPlatformIDs)(0, NULL, &platforms);
    CL(GetPlatformInfo)(NULL, 0x902, sizeof name, name, NULL);
    CL(GetDeviceIDs)(NULL, 1L, 1, &device, NULL);
    printf("%u %s %s %d\n", platforms, name, setlocale(LC_CTYPE, NULL), signal(SIGINT, SIG_DFL) == SIG_DFL);
    fflush(stdout);
    if (!device)
        return 0;
    pthread_create(&thread, NULL, launch, words[2]);
    pthread_join(thread, NULL);
    if (count > 3 && !fork())
        launch(words[3]);
    else
        wait(NULL);
    return fegetround() == FE_UPWARD ? 0 : 9;
}
