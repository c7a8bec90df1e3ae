/* Five frames, in each of which a kernel adds 1 to a buffer of OpenGL's and another writes one of its
 * textures. */
#include "test_icd.h"

enum { FRAMES = 5, SIDE = 8 };

static const char *source =
    "kernel void add_one(global int *a) { a[get_global_id(0)] += 1; }"
    "kernel void paint(write_only image2d_t texture, global int *a) {"
    "    write_imagef(texture, (int2)(get_global_id(0), get_global_id(1)), (float4)(a[0]));"
    "}";

int main(void) {
    Host host = host_open();
    const TestGl *gl = EXTENSION(host.platform, clGetGlTEST)();
    cl_GLuint buffer = gl->new_buffer(SIDE * sizeof(int));
    cl_GLuint texture = gl->new_texture(SIDE, SIDE);
    cl_mem shared[] = {
        clCreateFromGLBuffer(host.context, CL_MEM_READ_WRITE, buffer, NULL),
        clCreateFromGLTexture(host.context, CL_MEM_WRITE_ONLY, TEST_GL_TEXTURE_2D, 0, texture, NULL),
    };
    cl_program program = host_program(&host, source, "");
    cl_kernel add_one = host_kernel(program, "add_one");
    cl_kernel paint = host_kernel(program, "paint");
    CHECK(clSetKernelArg(add_one, 0, sizeof(cl_mem), &shared[0]));
    CHECK(clSetKernelArg(paint, 0, sizeof(cl_mem), &shared[1]));
    CHECK(clSetKernelArg(paint, 1, sizeof(cl_mem), &shared[0]));
    size_t range[] = {SIDE, SIDE};
    for (int frame = 0; frame < FRAMES; frame++) {
        CHECK(clEnqueueAcquireGLObjects(host.queue, 2, shared, 0, NULL, NULL));
        CHECK(clEnqueueNDRangeKernel(host.queue, add_one, 1, NULL, range, NULL, 0, NULL, NULL));
        CHECK(clEnqueueNDRangeKernel(host.queue, paint, 2, NULL, range, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReleaseGLObjects(host.queue, 2, shared, 0, NULL, NULL));
        CHECK(clFinish(host.queue));
    }
    printf("%d %g\n", *(int *)gl->contents(buffer), *(float *)gl->contents(texture));
    return 0;
}
