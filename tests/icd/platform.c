/* Loads PoCL and edits its dispatch table in place, so that every handle stays PoCL's own. */
#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADDED_EXTENSIONS " cl_khr_gl_sharing cl_khr_egl_image cl_khr_semaphore"

cl_icd_dispatch pocl_functions;
static cl_icd_dispatch second_table;
static const cl_icd_dispatch *second_handle = &second_table;
static cl_platform_id first, second = (cl_platform_id)&second_handle;

bool twisted(const char *twist) {
    const char *twists = getenv("TEST_ICD_TWISTS");
    return twists && strstr(twists, twist);
}

cl_int answer(const void *value, size_t size, size_t room, void *destination, size_t *size_ret) {
    if (destination && room < size) {
        return CL_INVALID_VALUE;
    }
    if (destination) {
        memcpy(destination, value, size);
    }
    if (size_ret) {
        *size_ret = size;
    }
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t room, void *value,
                            size_t *size_ret) {
    if (name != CL_PLATFORM_NAME) {
        return pocl_functions.clGetPlatformInfo(first, name, room, value, size_ret);
    }
    const char *text = platform == second ? "Second platform" : "Test ICD";
    return answer(text, strlen(text) + 1, room, value, size_ret);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                          size_t *size_ret) {
    if (name != CL_DEVICE_EXTENSIONS) {
        return pocl_functions.clGetDeviceInfo(device, name, room, value, size_ret);
    }
    char text[8192] = "";
    cl_int error =
        pocl_functions.clGetDeviceInfo(device, name, sizeof text - sizeof ADDED_EXTENSIONS, text, NULL);
    strcat(text, ADDED_EXTENSIONS);
    return error ? error : answer(text, strlen(text) + 1, room, value, size_ret);
}

static cl_int no_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                         cl_uint *count) {
    (void)platform, (void)type, (void)room, (void)devices;
    if (count) {
        *count = 0;
    }
    return CL_DEVICE_NOT_FOUND;
}

static void *function_address(cl_platform_id platform, const char *name) {
    void *ours = name ? extension_function(name, platform == second) : NULL;
    return ours || platform == second
               ? ours
               : pocl_functions.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static void make_writable(void *start, size_t size) {
    uintptr_t page = (uintptr_t)start & ~((uintptr_t)getpagesize() - 1);
    mprotect((void *)page, (uintptr_t)start + size - page, PROT_READ | PROT_WRITE);
}

static void start(void) {
    void *pocl = dlopen(getenv("TEST_ICD_POCL"), RTLD_NOW);
    void *(*find)(const char *) = pocl ? dlsym(pocl, "clGetExtensionFunctionAddress") : NULL;
    clIcdGetPlatformIDsKHR_fn list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    if (!list || list(1, &first, NULL) != CL_SUCCESS) {
        fprintf(stderr, "the test ICD cannot load PoCL\n");
        exit(98);
    }
    cl_icd_dispatch *table = *(cl_icd_dispatch **)first;
    pocl_functions = *table;
    make_writable(table, sizeof *table);
    table->clGetPlatformInfo = second_table.clGetPlatformInfo = platform_info;
    table->clGetExtensionFunctionAddressForPlatform = function_address;
    table->clGetDeviceInfo = device_info;
    second_table.clGetExtensionFunctionAddressForPlatform = function_address;
    second_table.clGetDeviceIDs = no_devices;
    install_clock(table);
    install_sharing(table);
    install_vendors(table);
}

cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    cl_uint total = twisted("two-platforms") ? 2 : 1;
    for (cl_uint i = 0; platforms && i < total && i < room; i++) {
        platforms[i] = i ? second : first;
    }
    if (count) {
        *count = total;
    }
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) {
        return clIcdGetPlatformIDsKHR;
    }
    return strcmp(name, "clGetPlatformInfo") == 0 ? (void *)platform_info : NULL;
}
