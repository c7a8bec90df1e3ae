/* What the test ICD offers to hosts, beyond OpenCL. */
#ifndef TEST_ICD_H
#define TEST_ICD_H

#include "host.h"

#include <CL/cl_egl.h>
#include <CL/cl_ext.h>
#include <CL/cl_gl.h>

#define TEST_GL_TEXTURE_2D 0x0DE1

/* A fake OpenGL. Acquiring copies an object's pixels or bytes to OpenCL; releasing copies them back
 * and fills OpenCL's side with 0xDD, so whatever touches it outside that span sees nonsense. */
typedef struct {
    /* Each gives the name of a new object, full of zeros. A texture has four floats a pixel. */
    cl_GLuint (*new_buffer)(size_t bytes);
    cl_GLuint (*new_texture)(size_t width, size_t height);
    void *(*contents)(cl_GLuint name);
} TestGl;

#define EXTENSION(platform, name)                                                                            \
    ((__typeof__(&name))clGetExtensionFunctionAddressForPlatform(platform, #name))

const TestGl *clGetGlTEST(void);
/* A function that no profiler knows. It gives the sum of its arguments, negated on the second platform. */
double clAnswerTEST(int a, double b, long c, long d, long e, long f, long g, long h, float i);

#endif
