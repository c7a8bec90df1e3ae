/* What the parts of the test ICD share. */
#ifndef TEST_ICD_DRIVER_H
#define TEST_ICD_DRIVER_H

#include "test_icd.h"

#include <CL/cl_icd.h>
#include <stdbool.h>

/* PoCL's own functions. */
extern cl_icd_dispatch pocl_functions;

bool twisted(const char *twist);
cl_int answer(const void *value, size_t size, size_t room, void *destination, size_t *size_ret);

void install_clock(cl_icd_dispatch *table);
void install_sharing(cl_icd_dispatch *table);
void install_vendors(cl_icd_dispatch *table);
void *vendor_function(const char *name);
void *sharing_function(const char *name);
void *extension_function(const char *name, bool second_platform);

#endif
