#include "entry/vendors.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/files.h"
#include "base/options.h"

typedef void (*visitor)(const char *library);

static bool is_icd_file(const char *name) {
    size_t length = strlen(name);
    return length > 4 && strcmp(name + length - 4, ".icd") == 0;
}

static bool visit_file(const char *folder, const char *name, visitor visit) {
    char path[PATH_MAX];
    char *library =
        path_format(path, "%s%s%s", folder, *folder ? "/" : "", name) ? file_read(path, NULL) : NULL;
    if (!library)
        return false;
    library[strcspn(library, "\r\n")] = '\0';
    if (*library)
        visit(library);
    free(library);
    return true;
}

static bool visit_folder(const char *folder, visitor visit) {
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (is_icd_file(entry->d_name))
            visit_file(folder, entry->d_name, visit);
    closedir(entries);
    return true;
}

static void visit_listed(visitor visit) {
    char *list = environment_original("OCL_ICD_FILENAMES");
    char *rest = list;
    for (const char *library; (library = strsep(&rest, ":"));)
        if (*library)
            visit(library);
    free(list);
}

/* For ocl-icd, OCL_ICD_VENDORS may also name one .icd file or one library. */
static void visit_chosen(const char *chosen, const char *usual_folder, visitor visit) {
    if (visit_folder(chosen, visit))
        return;
    if (!is_icd_file(chosen))
        visit(chosen);
    else if (strchr(chosen, '/') || !visit_file(usual_folder, chosen, visit))
        visit_file("", chosen, visit);
}

void vendors_each(visitor visit) {
    char path[PATH_MAX];
    const char *chosen = option_text("OCL_ICD_VENDORS");
    const char *folder = option_text("OPENCL_VENDOR_PATH");
    const char *pyopencl = option_text("PYOPENCL_HOME");
    folder = folder ? folder : "/etc/OpenCL/vendors";
    visit_listed(visit);
    if (chosen)
        visit_chosen(chosen, folder, visit);
    else
        visit_folder(folder, visit);
    /* The loader in pyopencl's wheel looks here too. */
    if (!chosen && pyopencl && path_format(path, "%s/.libs", pyopencl))
        visit_folder(path, visit);
}
