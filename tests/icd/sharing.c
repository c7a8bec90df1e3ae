/* OpenGL and EGL sharing, with plain memory standing in for OpenGL. An EGL image is a texture's name. */
#include "driver.h"

#include <stdint.h>

#define MAX_OBJECTS 64
#define PIXEL_BYTES (4 * sizeof(float))

static struct shared {
    void *contents;
    size_t bytes;
    /* All 0 for a buffer. */
    size_t region[3];
    cl_mem memory;
    bool acquired;
} objects[MAX_OBJECTS];
static cl_GLuint last_name;
static const size_t origin[3];

static cl_GLuint new_buffer(size_t bytes) {
    objects[++last_name] = (struct shared){.contents = calloc(1, bytes), .bytes = bytes};
    return last_name;
}

static cl_GLuint new_texture(size_t width, size_t height) {
    cl_GLuint name = new_buffer(width * height * PIXEL_BYTES);
    memcpy(objects[name].region, (size_t[]){width, height, 1}, sizeof origin);
    return name;
}

static void *contents(cl_GLuint name) {
    return objects[name].contents;
}

const TestGl *clGetGlTEST(void) {
    static const TestGl gl = {new_buffer, new_texture, contents};
    return &gl;
}

static struct shared *shared_as(cl_mem memory) {
    for (cl_GLuint name = last_name; memory && name > 0; name--) {
        if (objects[name].memory == memory) {
            return &objects[name];
        }
    }
    return NULL;
}

static void forget(cl_mem memory, void *object) {
    (void)memory;
    ((struct shared *)object)->memory = NULL;
}

static cl_mem share(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *error) {
    if (name == 0 || name > last_name) {
        if (error) {
            *error = CL_INVALID_GL_OBJECT;
        }
        return NULL;
    }
    struct shared *object = &objects[name];
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                           .image_width = object->region[0],
                           .image_height = object->region[1]};
    object->memory = object->region[0]
                         ? pocl_functions.clCreateImage(context, flags, &format, &shape, NULL, error)
                         : pocl_functions.clCreateBuffer(context, flags, object->bytes, NULL, error);
    pocl_functions.clSetMemObjectDestructorCallback(object->memory, forget, object);
    return object->memory;
}

static cl_mem share_texture(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint level,
                            cl_GLuint name, cl_int *error) {
    (void)target, (void)level;
    return share(context, flags, name, error);
}

static cl_mem share_egl_image(cl_context context, CLeglDisplayKHR display, CLeglImageKHR image,
                              cl_mem_flags flags, const cl_egl_image_properties_khr *properties,
                              cl_int *error) {
    (void)display, (void)properties;
    return share(context, flags, (cl_GLuint)(uintptr_t)image, error);
}

static cl_int object_info(cl_mem memory, cl_gl_object_type *type, cl_GLuint *name) {
    const struct shared *object = shared_as(memory);
    if (!object) {
        return CL_INVALID_GL_OBJECT;
    }
    if (type) {
        *type = object->region[0] ? CL_GL_OBJECT_TEXTURE2D : CL_GL_OBJECT_BUFFER;
    }
    if (name) {
        *name = (cl_GLuint)(object - objects);
    }
    return CL_SUCCESS;
}

static cl_int copy_in(cl_command_queue queue, const struct shared *it) {
    if (it->region[0]) {
        return pocl_functions.clEnqueueWriteImage(queue, it->memory, CL_FALSE, origin, it->region, 0, 0,
                                                  it->contents, 0, NULL, NULL);
    }
    return pocl_functions.clEnqueueWriteBuffer(queue, it->memory, CL_FALSE, 0, it->bytes, it->contents, 0,
                                               NULL, NULL);
}

static cl_int copy_out_and_spoil(cl_command_queue queue, const struct shared *it) {
    static const uint32_t nonsense[4] = {0xDDDDDDDD, 0xDDDDDDDD, 0xDDDDDDDD, 0xDDDDDDDD};
    if (it->region[0]) {
        pocl_functions.clEnqueueReadImage(queue, it->memory, CL_FALSE, origin, it->region, 0, 0, it->contents,
                                          0, NULL, NULL);
        return pocl_functions.clEnqueueFillImage(queue, it->memory, nonsense, origin, it->region, 0, NULL,
                                                 NULL);
    }
    pocl_functions.clEnqueueReadBuffer(queue, it->memory, CL_FALSE, 0, it->bytes, it->contents, 0, NULL,
                                       NULL);
    return pocl_functions.clEnqueueFillBuffer(queue, it->memory, nonsense, 1, 0, it->bytes, 0, NULL, NULL);
}

/* For in-order queues. */
static cl_int hand_over(bool acquiring, cl_command_queue queue, cl_uint count, const cl_mem *memories,
                        cl_uint waits, const cl_event *wait_list, cl_event *event) {
    for (cl_uint i = 0; i < count; i++) {
        const struct shared *object = memories ? shared_as(memories[i]) : NULL;
        if (!object || object->acquired == acquiring) {
            return object ? CL_INVALID_OPERATION : CL_INVALID_GL_OBJECT;
        }
    }
    cl_int error = pocl_functions.clEnqueueMarkerWithWaitList(queue, waits, wait_list, NULL);
    for (cl_uint i = 0; i < count && !error; i++) {
        struct shared *object = shared_as(memories[i]);
        object->acquired = acquiring;
        error = acquiring ? copy_in(queue, object) : copy_out_and_spoil(queue, object);
    }
    return error ? error : pocl_functions.clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *memories, cl_uint waits,
                      const cl_event *wait_list, cl_event *event) {
    return hand_over(true, queue, count, memories, waits, wait_list, event);
}

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *memories, cl_uint waits,
                      const cl_event *wait_list, cl_event *event) {
    return hand_over(false, queue, count, memories, waits, wait_list, event);
}

/* PoCL refuses the properties that name a GL context. */
static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data,
                                 cl_int *error) {
    for (const cl_context_properties *pair = properties; pair && pair[0]; pair += 2) {
        if (pair[0] == CL_GL_CONTEXT_KHR) {
            return pocl_functions.clCreateContext(NULL, count, devices, notify, data, error);
        }
    }
    return pocl_functions.clCreateContext(properties, count, devices, notify, data, error);
}

/* Only a handle: no kernel can use it as a pipe. */
static cl_mem create_pipe(cl_context context, cl_mem_flags flags, cl_uint packet_bytes, cl_uint packets,
                          const cl_pipe_properties *properties, cl_int *error) {
    (void)flags, (void)properties;
    return pocl_functions.clCreateBuffer(context, CL_MEM_READ_WRITE, (size_t)packet_bytes * packets, NULL,
                                         error);
}

void install_sharing(cl_icd_dispatch *table) {
    table->clCreateContext = create_context;
    table->clCreatePipe = create_pipe;
    table->clCreateFromGLBuffer = (cl_api_clCreateFromGLBuffer)share;
    table->clCreateFromGLTexture = table->clCreateFromGLTexture2D = share_texture;
    table->clCreateFromEGLImageKHR = share_egl_image;
    table->clGetGLObjectInfo = object_info;
    table->clEnqueueAcquireGLObjects = table->clEnqueueAcquireEGLObjectsKHR = acquire;
    table->clEnqueueReleaseGLObjects = table->clEnqueueReleaseEGLObjectsKHR = release;
}

void *sharing_function(const char *name) {
    return strcmp(name, "clGetGlTEST") == 0                     ? (void *)clGetGlTEST
           : strcmp(name, "clCreateFromEGLImageKHR") == 0       ? (void *)share_egl_image
           : strcmp(name, "clEnqueueAcquireEGLObjectsKHR") == 0 ? (void *)acquire
           : strcmp(name, "clEnqueueReleaseEGLObjectsKHR") == 0 ? (void *)release
                                                                : NULL;
}
