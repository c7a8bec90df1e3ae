/* Cases for the vendors' extensions and habits, and for --pose. */
#include "case.h"
#include "test_icd.h"

#include <stdint.h>

enum { SIDE = 8, PIXEL_FLOATS = 4 };

static void *fetched(const char *name) {
    return clGetExtensionFunctionAddressForPlatform(host.platform, name);
}

static void large_group(void) {
    host = host_open();
    const char *source = "__attribute__((reqd_work_group_size(1024, 1, 1)))"
                         "kernel void add(global int *a) { a[get_global_id(0)] += 1; }";
    static int values[1024];
    size_t items = COUNT(values);
    cl_mem memory = host_buffer(&host, sizeof values, values);
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "add");
    CHECK(clSetKernelArg(kernel, 0, sizeof memory, &memory));
    CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
    SHOW(first_of(memory));
}

static void second_card(void) {
    host.platform = host_platform("Test ICD");
    cl_device_id devices[2];
    CHECK(clGetDeviceIDs(host.platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    host.device = devices[1];
    host.context = clCreateContext(NULL, 1, &host.device, NULL, NULL, NULL);
    host.queue = host_queue(&host, 0);
    program = host_program(&host, SOURCE, "");
    add = adder(buffer = zeros(), 1);
    launch(1);
    SHOW(first_of(buffer));
}

/* The detail is the function's name. */
static void imported(void) {
    prepare();
    static _Alignas(4096) int values[ITEMS] = {40};
    __typeof__(&clImportMemoryARM) import = fetched(detail);
    cl_mem memory = import(host.context, CL_MEM_READ_WRITE, NULL, values, BYTES, NULL);
    launch_on(host.queue, adder(memory, 2), NULL, NULL);
    SHOW(first_of(memory));
}

static void sum_pixels(cl_mem image) {
    const char *source = "kernel void sum(global int *a, read_only image2d_t image) {"
                         "  int i = get_global_id(0); a[i] += read_imagef(image, (int2)(i % 8, i / 8)).x; }";
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "sum");
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof image, &image));
    launch_on(host.queue, kernel, NULL, NULL);
}

static void intel_image(void) {
    prepare();
    cl_mem (*create)(cl_context, const cl_ulong *, cl_mem_flags, const cl_image_format *,
                     const cl_image_desc *, void *, cl_int *) = fetched("clCreateImageWithPropertiesINTEL");
    float pixels[ITEMS * PIXEL_FLOATS] = {42};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    sum_pixels(create(host.context, (cl_ulong[]){0}, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, NULL));
    SHOW(first_of(buffer));
}

static void video_surface(void) {
    prepare();
    cl_mem (*share)(cl_context, cl_mem_flags, cl_GLuint *, cl_uint, cl_int *) =
        fetched("clCreateFromVA_APIMediaSurfaceINTEL");
    __typeof__(&clEnqueueAcquireGLObjects) acquire = fetched("clEnqueueAcquireVA_APIMediaSurfacesINTEL");
    __typeof__(&clEnqueueReleaseGLObjects) release = fetched("clEnqueueReleaseVA_APIMediaSurfacesINTEL");
    const TestGl *gl = EXTENSION(host.platform, clGetGlTEST)();
    cl_GLuint surface = gl->new_texture(SIDE, SIDE);
    *(float *)gl->contents(surface) = 42;
    cl_mem image = share(host.context, CL_MEM_READ_ONLY, &surface, 0, NULL);
    CHECK(acquire(host.queue, 1, &image, 0, NULL, NULL));
    sum_pixels(image);
    CHECK(release(host.queue, 1, &image, 0, NULL, NULL));
    SHOW(first_of(buffer));
}

static void arm_svm(void) {
    prepare();
    cl_platform_id at = host.platform;
    int *block = EXTENSION(at, clSVMAllocARM)(host.context, CL_MEM_READ_WRITE, BYTES, 0);
    int values[ITEMS] = {0}, pattern = 41;
    CHECK(EXTENSION(at, clEnqueueSVMMemcpyARM)(host.queue, CL_TRUE, block, values, BYTES, 0, NULL, NULL));
    CHECK(EXTENSION(at, clEnqueueSVMMemFillARM)(host.queue, block, &pattern, 4, 32, 0, NULL, NULL));
    CHECK(EXTENSION(at, clSetKernelArgSVMPointerARM)(add, 0, block));
    launch(1);
    CHECK(EXTENSION(at, clEnqueueSVMMapARM)(host.queue, CL_TRUE, CL_MAP_READ, block, 16, 0, NULL, NULL));
    SHOW(block[0]);
    CHECK(EXTENSION(at, clEnqueueSVMUnmapARM)(host.queue, block, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
    EXTENSION(at, clSVMFreeARM)(host.context, block);
}

static void unified_svm(void) {
    prepare();
    enum { DEVICE_TYPE, HOST_TYPE };
    void *(*allocate)(cl_context, const cl_ulong *, cl_uint, size_t, cl_int *) =
        fetched("clSVMAllocWithPropertiesKHR");
    cl_int (*release)(cl_context, const cl_ulong *, cl_bitfield, void *) =
        fetched("clSVMFreeWithPropertiesKHR");
    int *on_device = allocate(host.context, NULL, DEVICE_TYPE, BYTES, NULL);
    int *on_host = allocate(host.context, NULL, HOST_TYPE, BYTES, NULL);
    memset(on_host, 0, BYTES);
    on_host[0] = 41;
    CHECK(clEnqueueSVMMemcpy(host.queue, CL_TRUE, on_device, on_host, BYTES, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(add, 0, on_device));
    launch(1);
    CHECK(clEnqueueSVMMemcpy(host.queue, CL_TRUE, on_host, on_device, 16, 0, NULL, NULL));
    SHOW(on_host[0]);
    CHECK(release(host.context, NULL, 0, on_device));
    CHECK(release(host.context, NULL, 0, on_host));
}

static void device_address(void) {
    enum { PRIVATE_ADDRESS = 0x5000, ADDRESS = 0x5001 };
    prepare();
    cl_int (*set_address)(cl_kernel, cl_uint, cl_ulong) = fetched("clSetKernelArgDevicePointerEXT");
    int values[ITEMS] = {41};
    cl_mem_properties properties[] = {PRIVATE_ADDRESS, CL_TRUE, 0};
    cl_mem memory =
        clCreateBufferWithProperties(host.context, properties, CL_MEM_COPY_HOST_PTR, BYTES, values, NULL);
    cl_ulong address = 0;
    CHECK(clGetMemObjectInfo(memory, ADDRESS, sizeof address, &address, NULL));
    CHECK(set_address(add, 0, address));
    launch(1);
    SHOW(first_of(memory));
}

static cl_command_buffer_khr recorded_launch(const cl_ulong *properties, cl_mutable_command_khr *command) {
    cl_int error = CL_SUCCESS;
    cl_command_buffer_khr recorded =
        EXTENSION(host.platform, clCreateCommandBufferKHR)(1, &host.queue, properties, &error);
    CHECK(error);
    size_t items = ITEMS, group = 8;
    CHECK(EXTENSION(host.platform, clCommandNDRangeKernelKHR)(recorded, NULL, NULL, add, 1, NULL, &items,
                                                              &group, 0, NULL, NULL, command));
    CHECK(EXTENSION(host.platform, clFinalizeCommandBufferKHR)(recorded));
    return recorded;
}

static void submit(cl_command_buffer_khr recorded) {
    CHECK(EXTENSION(host.platform, clEnqueueCommandBufferKHR)(0, NULL, recorded, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
}

/* Version 0.9.3 of the extension, which is newer than Debian 12's headers. The change spares the first item.
 */
static void mutable_dispatch(void) {
    prepare();
    cl_int (*update)(cl_command_buffer_khr, cl_uint, const cl_uint *, const void **) =
        fetched("clUpdateMutableCommandsKHR");
    struct {
        cl_mutable_command_khr command;
        cl_uint argument_counts[3], dimensions;
        const void *arguments[3];
        const size_t *offset, *global, *local;
    } change = {.dimensions = 1, .offset = &(size_t){8}, .global = &(size_t){8}};
    cl_ulong properties[] = {CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_MUTABLE_KHR, 0};
    cl_command_buffer_khr recorded = recorded_launch(properties, &change.command);
    submit(recorded);
    CHECK(update(recorded, 1, (cl_uint[]){0}, (const void *[]){&change}));
    submit(recorded);
    SHOW(first_of(buffer));
}

static void remapped(void) {
    prepare();
    cl_command_buffer_khr (*remap)(cl_command_buffer_khr, cl_bool, cl_uint, const cl_command_queue *, cl_uint,
                                   const void *, void *, cl_int *) = fetched("clRemapCommandBufferKHR");
    cl_command_buffer_khr recorded = recorded_launch(NULL, NULL);
    cl_int error = CL_SUCCESS;
    host.queue = host_queue(&host, 0);
    recorded = remap(recorded, CL_TRUE, 1, &host.queue, 0, NULL, NULL, &error);
    CHECK(error);
    submit(recorded);
    SHOW(first_of(buffer));
}

/* The detail is the source of `tile`. Prints the local size that Intel's driver says that it takes. */
static void size_left_to_intel(void) {
    host = host_open();
    cl_int (*suggest)(cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, size_t *) =
        fetched("clGetKernelSuggestedLocalWorkSizeINTEL");
    cl_kernel kernel = host_kernel(host_program(&host, detail, ""), "tile");
    size_t offset[2] = {0}, items[] = {512, 64}, group[2];
    buffer = host_buffer(&host, items[0] * items[1] * sizeof(float), NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(suggest(host.queue, kernel, 2, offset, items, group));
    CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 2, NULL, items, NULL, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
    printf("[%zu, %zu]\n", group[0], group[1]);
}

/* Prints its answers as JSON, and launches one group of the largest size. */
static void insists_on_a_gpu(void) {
    host.platform = host_platform(getenv("TEST_PLATFORM"));
    CHECK(clGetDeviceIDs(host.platform, CL_DEVICE_TYPE_GPU, 1, &host.device, NULL));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)host.platform, 0};
    cl_int error = CL_SUCCESS;
    host.context = clCreateContextFromType(properties, CL_DEVICE_TYPE_GPU, NULL, NULL, &error);
    CHECK(error);
    host.queue = host_queue(&host, 0);
    program = host_program(&host, SOURCE, "");
    static int values[4096];
    add = adder(buffer = host_buffer(&host, sizeof values, values), 1);

    size_t type = 0, group = 0, axes[3], local_bytes = 0, multiple = 0, kernel_group = 0, kernel_multiple = 0;
    cl_uint cpus = 0, vendor = 0;
#define DEVICE(name, value) CHECK(clGetDeviceInfo(host.device, name, sizeof value, &value, NULL))
#define KERNEL(name, value) CHECK(clGetKernelWorkGroupInfo(add, NULL, name, sizeof value, &value, NULL))
    DEVICE(CL_DEVICE_TYPE, type);
    DEVICE(CL_DEVICE_VENDOR_ID, vendor);
    DEVICE(CL_DEVICE_MAX_WORK_GROUP_SIZE, group);
    DEVICE(CL_DEVICE_MAX_WORK_ITEM_SIZES, axes);
    DEVICE(CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    DEVICE(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, multiple);
    KERNEL(CL_KERNEL_WORK_GROUP_SIZE, kernel_group);
    KERNEL(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, kernel_multiple);
    clGetDeviceIDs(host.platform, CL_DEVICE_TYPE_CPU, 0, NULL, &cpus);
    printf("{\"type\": %zu, \"vendor\": %u, \"cpus\": %u, \"groups\": [%zu, %zu], \"axes\": [%zu, %zu, %zu], "
           "\"local_bytes\": %zu, \"multiples\": [%zu, %zu]}\n",
           type, vendor, cpus, group, kernel_group, axes[0], axes[1], axes[2], local_bytes, multiple,
           kernel_multiple);
    CHECK(clEnqueueNDRangeKernel(host.queue, add, 1, NULL, &group, &group, 0, NULL, NULL));
    CHECK(first_of(buffer) - 1);
}

MAIN(CASE(large_group), CASE(second_card), CASE(imported), CASE(intel_image), CASE(video_surface),
     CASE(arm_svm), CASE(unified_svm), CASE(device_address), CASE(mutable_dispatch), CASE(remapped),
     CASE(size_left_to_intel), CASE(insists_on_a_gpu))
