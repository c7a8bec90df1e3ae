#include "track/stacks.h"

#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"
#include "cpython/python_frames.h"
#include "log/shared.h"

enum { MAX_FRAMES = 64, MAX_BUILD_ID_BYTES = 64, CACHE_PROBES = 16 };

/* The linker's names for the bounds of this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char etext[] __attribute__((visibility("hidden")));

struct frames {
    void **addresses;
    size_t count;
};

/* Hashes of the modules that have a row. */
static struct listed {
    uint64_t hash;
    struct listed *next;
} * listed;

static void find_build_id(const struct dl_phdr_info *module, const ElfW(Phdr) * segment, char *text) {
    const char *at = (const char *)(module->dlpi_addr + segment->p_vaddr);
    const char *end = at + segment->p_memsz;
    size_t mask = segment->p_align == 8 ? 7 : 3;
    while ((size_t)(end - at) >= sizeof(ElfW(Nhdr))) {
        const ElfW(Nhdr) *head = (const void *)at;
        size_t content_at = (sizeof *head + head->n_namesz + mask) & ~mask;
        size_t size = (content_at + head->n_descsz + mask) & ~mask;
        if (size > (size_t)(end - at))
            return;
        if (head->n_type == NT_GNU_BUILD_ID && head->n_namesz == 4 && memcmp(head + 1, "GNU", 4) == 0)
            for (size_t index = 0; index < smaller(head->n_descsz, MAX_BUILD_ID_BYTES); index++)
                snprintf(text + 2 * index, 3, "%02x", (uint8_t)at[content_at + index]);
        at += size;
    }
}

static bool is_new(uint64_t hash) {
    for (const struct listed *module = listed; module; module = module->next)
        if (module->hash == hash)
            return false;
    struct listed *module = malloc(sizeof *module);
    if (module) {
        *module = (struct listed){hash, listed};
        listed = module;
    }
    return true;
}

static bool has_frame_in(const struct frames *frames, uint64_t start, uint64_t end) {
    for (size_t index = 0; index < frames->count; index++)
        if (start <= (uintptr_t)frames->addresses[index] && (uintptr_t)frames->addresses[index] < end)
            return true;
    return false;
}

static int list_module(struct dl_phdr_info *module, size_t size, void *frames) {
    (void)size;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1] = "";
    char path[PATH_MAX];
    struct modules_row row = {.time_ns = clock_system_ns(), .bias = module->dlpi_addr, .start = UINT64_MAX};
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD) {
            row.start = smaller(row.start, row.bias + segment->p_vaddr);
            row.end = row.bias + segment->p_vaddr + segment->p_memsz;
        }
    }
    if (!has_frame_in(frames, row.start, row.end))
        return 0;
    for (size_t index = 0; index < module->dlpi_phnum; index++)
        if (module->dlpi_phdr[index].p_type == PT_NOTE)
            find_build_id(module, &module->dlpi_phdr[index], build_id);
    struct writer *writer = shared_writer_lock(TABLE_modules);
    if (is_new(hash_of(module->dlpi_name, strlen(module->dlpi_name)) ^ row.start)) {
        const char *name = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
        row.path = bytes_of_text(realpath(name, path) ? path : name);
        row.build_id = *build_id ? build_id : NULL;
        modules_append(writer, &row);
    }
    shared_writer_unlock();
    return 0;
}

static uint32_t write_stack(struct frames frames) {
    static atomic_uint last_id;
    uint32_t id = atomic_fetch_add(&last_id, 1) + 1;
    dl_iterate_phdr(list_module, &frames);
    python_stack_write(id);
    stacks_write(&(struct stacks_row){.id = id,
                                      .time_ns = clock_system_ns(),
                                      .addresses = {frames.addresses, frames.count * sizeof(void *)}});
    return id;
}

/* Two stacks of one loop that shared a slot would be written again on each trip, with all their frames. */
static struct cached_stack *cache_slot(struct thread *thread, uint64_t hash) {
    for (unsigned probe = 0; probe < CACHE_PROBES; probe++) {
        struct cached_stack *slot = &thread->stack_cache[(hash + probe) % CACHED_STACKS];
        if (!slot->id || slot->hash == hash)
            return slot;
    }
    return &thread->stack_cache[hash % CACHED_STACKS];
}

uint32_t stack_capture(struct thread *thread) {
    struct errno_guard errno_guard = errno_guard_begin();
    int64_t start_ns = clock_now_ns(&thread->clock);
    void *addresses[MAX_FRAMES];
    struct frames frames = {addresses, 0};
    int count = backtrace(addresses, MAX_FRAMES);
    for (int index = 0; index < count; index++)
        if ((const char *)addresses[index] < __ehdr_start || (const char *)addresses[index] >= etext)
            addresses[frames.count++] = addresses[index];
    uint64_t hash = hash_of(addresses, frames.count * sizeof(void *)) ^ python_stack_hash();
    struct cached_stack *cached = cache_slot(thread, hash);
    if (!cached->id || cached->hash != hash)
        *cached = (struct cached_stack){hash, write_stack(frames)};
    thread->own_ns += clock_now_ns(&thread->clock) - start_ns;
    errno_guard_end(errno_guard);
    return cached->id;
}

void stack_log(struct thread *thread, uint32_t stack, int64_t start_ns) {
    call_stacks_append(&thread->logs[TABLE_call_stacks],
                       &(struct call_stacks_row){.thread = thread->id, .start_ns = start_ns, .stack = stack});
}

void stacks_forked(void) {
    listed = NULL;
}
