/* With a launch count, exactly those launches are taken. Without one, each kernel's history decides. */
#include "checkpoint/selection.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"

enum { BUCKETS = 256 };

struct name_record {
    struct name_record *next;
    bool matches;
    int64_t launches;
    struct history *kernels;
    char text[];
};

static struct {
    pthread_mutex_t lock;
    char *pattern;
    uint64_t skip;
    uint64_t count;
    uint64_t matching_launches;
    struct name_record *names[BUCKETS];
} selection = {.lock = PTHREAD_MUTEX_INITIALIZER};

void selection_start(void) {
    const char *pattern = option_text("CLPROF_KERNEL");
    free(selection.pattern);
    selection.pattern = pattern ? strdup(pattern) : NULL;
    selection.skip = option_count("CLPROF_LAUNCH_SKIP", 0);
    selection.count = option_count("CLPROF_LAUNCH_COUNT", 0);
}

static struct name_record *name_record(const char *text) {
    size_t length = strlen(text);
    struct name_record **bucket = &selection.names[hash_of(text, length) % BUCKETS];
    for (struct name_record *name = *bucket; name; name = name->next)
        if (strcmp(name->text, text) == 0)
            return name;
    struct name_record *name = calloc(1, sizeof *name + length + 1);
    if (name) {
        memcpy(name->text, text, length + 1);
        name->matches = !selection.pattern || fnmatch(selection.pattern, text, 0) == 0;
        name->next = *bucket;
        *bucket = name;
    }
    return name;
}

static struct history *default_history(struct name_record *name, const struct launch *launch,
                                       uint64_t position) {
    return position >= selection.skip && !selection.count ? history_of(&name->kernels, launch) : NULL;
}

struct choice selection_choose(const struct launch *launch, struct bindings *bindings) {
    struct choice choice = {0};
    pthread_mutex_lock(&selection.lock);
    if (!bindings->name)
        bindings->name = name_record(launch->kernel->kernel.name ? launch->kernel->kernel.name : "");
    if (bindings->name && bindings->name->matches) {
        choice.launch_index = bindings->name->launches++;
        uint64_t position = selection.matching_launches++;
        struct history *history = default_history(bindings->name, launch, position);
        if (history)
            choice.decision = history_add(history, &launch->range, bindings);
        choice.take = choice.decision.pick ||
                      (position >= selection.skip && position - selection.skip < selection.count);
    }
    pthread_mutex_unlock(&selection.lock);
    return choice;
}

void selection_rejected(const struct launch *launch, struct bindings *bindings, struct pick *pick) {
    pthread_mutex_lock(&selection.lock);
    if (bindings->name && bindings->name->matches) {
        bindings->name->launches--;
        uint64_t position = --selection.matching_launches;
        struct history *history = default_history(bindings->name, launch, pick ? UINT64_MAX : position);
        if (history)
            history_remove(history, &launch->range, pick);
    }
    pthread_mutex_unlock(&selection.lock);
}

/* The child's log starts afresh. Its kernel objects still point at the names, so those stay. */
void selection_forked(void) {
    pthread_mutex_init(&selection.lock, NULL);
    selection.matching_launches = 0;
    history_forked();
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (struct name_record *name = selection.names[bucket]; name; name = name->next) {
            name->launches = 0;
            name->kernels = NULL;
        }
    }
}
