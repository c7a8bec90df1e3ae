/* What ROCm, Arm's driver and Intel's newer ones offer or answer, by their headers and sources. */
#include "driver.h"

#include <stdint.h>

enum { ROCM_GROUP_LIMIT = 256, FIRST_BUS = 0x83, MAX_DEVICES = 8, RUSTICL_WAVE = 64 };
enum { SVM_TYPE_CAPABILITIES = 0x0909, DEVICE_OWNED = 1 << 2, HOST_OWNED = 1 << 5 };

static cl_icd_dispatch below;

static int index_of(cl_device_id device) {
    cl_platform_id platform = NULL;
    cl_device_id devices[MAX_DEVICES];
    below.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    below.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, NULL);
    int index = 0;
    while (devices[index] != device) {
        index++;
    }
    return index;
}

#define ANSWER(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), room, value, size_ret)
#define ANSWER_TEXT(text) answer(text, sizeof(text), room, value, size_ret)

static cl_int rocm_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                        size_t *size_ret) {
    switch (name) {
    case CL_DEVICE_NAME:
        return ANSWER_TEXT("gfx1100");
    case CL_DEVICE_BOARD_NAME_AMD:
        return ANSWER_TEXT("Radeon RX 7900 XTX");
    case CL_DEVICE_EXTENSIONS:
        return ANSWER_TEXT("cl_khr_icd cl_amd_device_attribute_query");
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return ANSWER(size_t, ROCM_GROUP_LIMIT);
    case CL_DEVICE_TOPOLOGY_AMD: {
        uint8_t topology[24] = {1, [21] = FIRST_BUS + index_of(device)};
        return answer(topology, sizeof topology, room, value, size_ret);
    }
    default:
        return below.clGetDeviceInfo(device, name, room, value, size_ret);
    }
}

static cl_int rusticl_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                           size_t *size_ret) {
    switch (name) {
    case CL_DEVICE_NAME:
        return ANSWER_TEXT("AMD Radeon RX 6900 XT (radeonsi, navi21, ACO, DRM 3.49)");
    case CL_DEVICE_TYPE:
        return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_VENDOR_ID:
        return ANSWER(cl_uint, 0x1002);
    case CL_DEVICE_EXTENSIONS:
        return ANSWER_TEXT("cl_khr_icd cl_khr_device_uuid");
    case CL_DEVICE_UUID_KHR: {
        uint8_t uuid[CL_UUID_SIZE_KHR] = {[4] = FIRST_BUS + index_of(device)};
        return answer(uuid, sizeof uuid, room, value, size_ret);
    }
    default:
        return below.clGetDeviceInfo(device, name, room, value, size_ret);
    }
}

static cl_int rusticl_wave(cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info name,
                           size_t input_size, const void *input, size_t room, void *value, size_t *size_ret) {
    (void)kernel, (void)device, (void)name, (void)input_size, (void)input;
    return ANSWER(size_t, RUSTICL_WAVE);
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t room, void *value,
                            size_t *size_ret) {
    const cl_bitfield types[] = {DEVICE_OWNED, HOST_OWNED};
    return name == SVM_TYPE_CAPABILITIES ? answer(types, sizeof types, room, value, size_ret)
                                         : below.clGetPlatformInfo(platform, name, room, value, size_ret);
}

void install_vendors(cl_icd_dispatch *table) {
    below = *table;
    table->clGetPlatformInfo = platform_info;
    if (twisted("rocm")) {
        table->clGetDeviceInfo = rocm_info;
    } else if (twisted("radeonsi")) {
        table->clGetDeviceInfo = rusticl_info;
        table->clGetKernelSubGroupInfo = rusticl_wave;
    }
}

static cl_mem import_memory(cl_context context, cl_mem_flags flags, const intptr_t *properties, void *memory,
                            size_t size, cl_int *error) {
    (void)properties;
    return below.clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, memory, error);
}

static cl_mem create_image(cl_context context, const cl_ulong *properties, cl_mem_flags flags,
                           const cl_image_format *format, const cl_image_desc *shape, void *content,
                           cl_int *error) {
    (void)properties;
    return below.clCreateImage(context, flags, format, shape, content, error);
}

/* A surface is the name of a texture of the fake OpenGL. */
static cl_mem share_surface(cl_context context, cl_mem_flags flags, const cl_GLuint *surface, cl_uint plane,
                            cl_int *error) {
    return below.clCreateFromGLTexture(context, flags, TEST_GL_TEXTURE_2D, (cl_GLint)plane, *surface, error);
}

static void *allocate_unified(cl_context context, const cl_ulong *properties, cl_uint type, size_t size,
                              cl_int *error) {
    (void)properties, (void)type;
    if (error) {
        *error = CL_SUCCESS;
    }
    return below.clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0);
}

static cl_int free_unified(cl_context context, const cl_ulong *properties, cl_bitfield flags, void *block) {
    (void)properties, (void)flags;
    below.clSVMFree(context, block);
    return CL_SUCCESS;
}

void *vendor_function(const char *name) {
    const struct {
        const char *name;
        void *address;
    } functions[] = {
        {"clImportMemoryARM", import_memory},
        {"clImportMemoryTEST", import_memory},
        {"clSVMAllocARM", below.clSVMAlloc},
        {"clSVMFreeARM", below.clSVMFree},
        {"clEnqueueSVMMemcpyARM", below.clEnqueueSVMMemcpy},
        {"clEnqueueSVMMemFillARM", below.clEnqueueSVMMemFill},
        {"clEnqueueSVMMapARM", below.clEnqueueSVMMap},
        {"clEnqueueSVMUnmapARM", below.clEnqueueSVMUnmap},
        {"clSetKernelArgSVMPointerARM", below.clSetKernelArgSVMPointer},
        {"clCreateImageWithPropertiesINTEL", create_image},
        {"clCreateFromVA_APIMediaSurfaceINTEL", share_surface},
        {"clEnqueueAcquireVA_APIMediaSurfacesINTEL", below.clEnqueueAcquireGLObjects},
        {"clEnqueueReleaseVA_APIMediaSurfacesINTEL", below.clEnqueueReleaseGLObjects},
        {"clSVMAllocWithPropertiesKHR", allocate_unified},
        {"clSVMFreeWithPropertiesKHR", free_unified},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(name, functions[i].name) == 0) {
            return functions[i].address;
        }
    }
    return NULL;
}
