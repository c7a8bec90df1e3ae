#include "track/devices.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/environment.h"
#include "log/notes.h"
#include "track/lifetime.h"

enum { UUID_BYTES = 16, MAX_CONTEXT_DEVICES = 256 };

const char *posed_architecture;

/* Two threads may see one handle for the first time at once. */
static pthread_mutex_t listing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static bool query(const struct object *device, cl_device_info name, void *answer, size_t size) {
    return device->route->cl.clGetDeviceInfo(device->handle, name, size, answer, NULL) == CL_SUCCESS;
}

static struct maybe_u32 query_u32(const struct object *device, cl_device_info name, bool is_supported) {
    struct maybe_u32 answer = {0};
    answer.known = is_supported && query(device, name, &answer.value, sizeof answer.value);
    return answer;
}

static struct maybe_u64 query_u64(const struct object *device, cl_device_info name) {
    struct maybe_u64 answer = {0};
    answer.known = query(device, name, &answer.value, sizeof answer.value);
    return answer;
}

static char *query_text(const struct object *device, cl_device_info name) {
    size_t size = 0;
    if (device->route->cl.clGetDeviceInfo(device->handle, name, 0, NULL, &size) != CL_SUCCESS)
        return NULL;
    char *text = calloc(size + 1, 1);
    if (text && query(device, name, text, size))
        return text;
    free(text);
    return NULL;
}

static bool has_extension(const char *extensions, const char *name) {
    return extensions && strstr(extensions, name);
}

static const char *platform_name(const struct object *device, char *text, size_t size) {
    cl_platform_id platform = NULL;
    bool known = query(device, CL_DEVICE_PLATFORM, &platform, sizeof platform) &&
                 !device->route->cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, size - 1, text, NULL);
    return known ? text : NULL;
}

struct pci {
    cl_uint domain, bus, device, function;
};

static bool query_nvidia_pci(const struct object *device, struct pci *pci) {
    enum { NVIDIA_BUS = 0x4008, NVIDIA_SLOT = 0x4009, NVIDIA_DOMAIN = 0x400A };
    pci->domain = query_u32(device, NVIDIA_DOMAIN, true).value;
    pci->device = query_u32(device, NVIDIA_SLOT, true).value >> 3;
    return query(device, NVIDIA_BUS, &pci->bus, sizeof pci->bus);
}

/* AMD's answer has no domain. */
static bool query_amd_pci(const struct object *device, struct pci *pci) {
    enum { PCI_EXPRESS = 1, UNUSED_BYTES = 17 };
    struct {
        cl_uint type;
        uint8_t unused[UNUSED_BYTES], bus, device, function;
    } topology = {0};
    query(device, CL_DEVICE_TOPOLOGY_AMD, &topology, sizeof topology);
    *pci = (struct pci){0, topology.bus, topology.device, topology.function};
    return topology.type == PCI_EXPRESS;
}

/* Replay finds the card again by the same queries, in pyanalysis/opencl/queries.py. */
static const char *pci_address(const struct object *device, const char *extensions, char *text, size_t size) {
    struct pci pci = {0};
    if (!(has_extension(extensions, "cl_khr_pci_bus_info") &&
          query(device, CL_DEVICE_PCI_BUS_INFO_KHR, &pci, sizeof pci)) &&
        !(has_extension(extensions, "cl_nv_device_attribute_query") && query_nvidia_pci(device, &pci)) &&
        !(has_extension(extensions, "cl_amd_device_attribute_query") && query_amd_pci(device, &pci)))
        return NULL;
    snprintf(text, size, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.device, pci.function);
    return text;
}

static const char *uuid(const struct object *device, const char *extensions, char text[2 * UUID_BYTES + 1]) {
    uint8_t bytes[UUID_BYTES];
    if (!has_extension(extensions, "cl_khr_device_uuid") ||
        !query(device, CL_DEVICE_UUID_KHR, bytes, sizeof bytes))
        return NULL;
    for (size_t index = 0; index < UUID_BYTES; index++)
        snprintf(text + 2 * index, 3, "%02x", bytes[index]);
    return text;
}

static void describe_vendor(const struct object *device, struct devices_row *row) {
    bool nvidia = has_extension(row->extensions, "cl_nv_device_attribute_query");
    bool amd = has_extension(row->extensions, "cl_amd_device_attribute_query");
    bool intel = has_extension(row->extensions, "cl_intel_device_attribute_query");
    row->nvidia_major = query_u32(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, nvidia);
    row->nvidia_minor = query_u32(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, nvidia);
    row->nvidia_group_registers = query_u32(device, CL_DEVICE_REGISTERS_PER_BLOCK_NV, nvidia);
    row->amd_board = amd ? query_text(device, CL_DEVICE_BOARD_NAME_AMD) : NULL;
    row->amd_wave_size = query_u32(device, CL_DEVICE_WAVEFRONT_WIDTH_AMD, amd);
    row->intel_device_id = query_u32(device, CL_DEVICE_ID_INTEL, intel);
    row->intel_ip_version = query_u32(device, CL_DEVICE_IP_VERSION_INTEL, intel);
}

void device_describe(const struct object *device) {
    enum injection previous = internal_calls_begin(device->route);
    char platform[256] = "";
    char pci[48];
    char hexadecimal[2 * UUID_BYTES + 1];
    char *extensions = query_text(device, CL_DEVICE_EXTENSIONS);
    struct devices_row row = {
        .id = (uint32_t)device->id,
        .name = query_text(device, CL_DEVICE_NAME),
        .platform = platform_name(device, platform, sizeof platform),
        .vendor = query_text(device, CL_DEVICE_VENDOR),
        .vendor_id = query_u32(device, CL_DEVICE_VENDOR_ID, true),
        .type = query_u64(device, CL_DEVICE_TYPE),
        .version = query_text(device, CL_DEVICE_VERSION),
        .driver_version = query_text(device, CL_DRIVER_VERSION),
        .extensions = extensions,
        .compute_units = query_u32(device, CL_DEVICE_MAX_COMPUTE_UNITS, true),
        .clock_mhz = query_u32(device, CL_DEVICE_MAX_CLOCK_FREQUENCY, true),
        .max_work_group_size = query_u64(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .global_bytes = query_u64(device, CL_DEVICE_GLOBAL_MEM_SIZE),
        .cache_bytes = query_u64(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
        .local_bytes = query_u64(device, CL_DEVICE_LOCAL_MEM_SIZE),
        .timer_resolution_ns = query_u64(device, CL_DEVICE_PROFILING_TIMER_RESOLUTION),
        .pci_address = pci_address(device, extensions, pci, sizeof pci),
        .uuid = uuid(device, extensions, hexadecimal),
        .pose = posed_architecture,
    };
    describe_vendor(device, &row);
    internal_calls_end(previous);
    devices_write(&row);
    if (posed_architecture)
        note("posed", device->id, 0,
             "The device posed as %s, so the application chose its kernels and sizes for that GPU. "
             "Times are still those of the real device.",
             posed_architecture);
    const char *texts[] = {row.name,           row.vendor,     row.version,
                           row.driver_version, row.extensions, row.amd_board};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free((void *)texts[index]);
}

static struct object *find_or_list(const struct call *call, int kind, void *handle) {
    struct object *object = object_find_kind(handle, kind);
    if (object || !handle)
        return object;
    pthread_mutex_lock(&listing);
    object = object_find_kind(handle, kind);
    if (!object) {
        object = object_new(call, kind, handle, NULL);
        object_publish(object);
        /* A loader has just finished starting. */
        environment_restore("OPENCL_LAYERS");
        environment_restore("OCL_ICD_FILENAMES");
    }
    pthread_mutex_unlock(&listing);
    return object;
}

void track_platforms(const struct call *call, const cl_platform_id *platforms, size_t count) {
    for (size_t index = 0; index < count; index++)
        find_or_list(call, OBJECTS_KIND_PLATFORM, platforms[index]);
}

struct object *track_device(const struct call *call, cl_device_id device) {
    return find_or_list(call, OBJECTS_KIND_DEVICE, device);
}

void track_devices(const struct call *call, const cl_device_id *devices, size_t count) {
    for (size_t index = 0; index < count; index++)
        track_device(call, devices[index]);
}

void track_sub_devices(const struct call *call, const cl_device_id *devices, size_t count) {
    for (size_t index = 0; index < count; index++)
        track_plain(call, OBJECTS_KIND_DEVICE, devices[index]);
}

void track_context(const struct call *call, cl_context context) {
    cl_device_id devices[MAX_CONTEXT_DEVICES];
    size_t size = 0;
    if (context &&
        !call->route->cl.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, &size))
        track_devices(call, devices, smaller(size, sizeof devices) / sizeof *devices);
    track_plain(call, OBJECTS_KIND_CONTEXT, context);
    lifetime_renew_exit_handler(true);
}

void devices_forked(void) {
    listing = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}
