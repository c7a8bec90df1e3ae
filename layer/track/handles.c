#include "track/handles.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { SHARD_BITS = 6, FIRST_SLOTS = 16 };

struct slot {
    _Atomic(const void *) handle;
    _Atomic(struct object *) object;
};

/* Open addressing, at most half full. */
struct slots {
    size_t mask;
    /* A reader may still be in an outgrown array, so it is kept. */
    struct slots *outgrown;
    struct slot items[];
};

static struct shard {
    /* Odd while entries move. */
    _Alignas(64) atomic_uint version;
    _Atomic(struct slots *) slots;
    pthread_mutex_t lock;
    size_t count;
    struct object *free;
} shards[1 << SHARD_BITS];

ALWAYS_INLINE uint64_t hash_handle(const void *handle) {
    return (uintptr_t)handle * 0x9E3779B97F4A7C15;
}

ALWAYS_INLINE struct shard *shard_of(const void *handle) {
    return &shards[hash_handle(handle) >> (64 - SHARD_BITS)];
}

ALWAYS_INLINE size_t home_of(const struct slots *slots, const void *handle) {
    return hash_handle(handle) >> 32 & slots->mask;
}

/* The slot with that handle, or the empty one where it belongs. */
ALWAYS_INLINE struct slot *probe(struct slots *slots, const void *handle) {
    for (size_t index = home_of(slots, handle);; index = (index + 1) & slots->mask) {
        const void *found = atomic_load_explicit(&slots->items[index].handle, memory_order_acquire);
        if (found == handle || !found)
            return &slots->items[index];
    }
}

struct object *object_find(const void *handle) {
    struct shard *shard = shard_of(handle);
    for (;; sched_yield()) {
        unsigned version = atomic_load_explicit(&shard->version, memory_order_acquire);
        struct slots *slots = atomic_load_explicit(&shard->slots, memory_order_acquire);
        struct object *object =
            slots ? atomic_load_explicit(&probe(slots, handle)->object, memory_order_acquire) : NULL;
        if (LIKELY(!(version & 1) && version == atomic_load_explicit(&shard->version, memory_order_acquire)))
            return object;
    }
}

static void fill(struct slot *slot, const void *handle, struct object *object) {
    atomic_store_explicit(&slot->object, object, memory_order_release);
    atomic_store_explicit(&slot->handle, handle, memory_order_release);
}

/* Once before a change and once after. */
static void step_version(struct shard *shard) {
    atomic_store_explicit(&shard->version, shard->version + 1, memory_order_release);
}

static struct slots *with_room(struct shard *shard) {
    struct slots *old = shard->slots;
    if (old && 2 * shard->count < old->mask)
        return old;
    size_t count = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
    struct slots *slots = calloc(1, sizeof *slots + count * sizeof(struct slot));
    if (!slots)
        return NULL;
    slots->mask = count - 1;
    slots->outgrown = old;
    for (size_t index = 0; old && index <= old->mask; index++)
        if (old->items[index].handle)
            fill(probe(slots, old->items[index].handle), old->items[index].handle, old->items[index].object);
    shard->slots = slots;
    return slots;
}

struct object *handles_allocate(const void *handle) {
    struct shard *shard = shard_of(handle);
    pthread_mutex_lock(&shard->lock);
    struct object *object = shard->free;
    if (object)
        shard->free = object->next_free;
    pthread_mutex_unlock(&shard->lock);
    return object ? object : malloc(sizeof *object);
}

void handles_insert(struct object *object) {
    struct shard *shard = shard_of(object->handle);
    pthread_mutex_lock(&shard->lock);
    struct slots *slots = with_room(shard);
    if (slots) {
        struct slot *slot = probe(slots, object->handle);
        shard->count += !slot->handle;
        step_version(shard);
        fill(slot, object->handle, object);
        step_version(shard);
    }
    pthread_mutex_unlock(&shard->lock);
}

/* Moves up the entries that a probe would no longer reach across the gap. */
static void close_gap(struct slots *slots, size_t gap) {
    size_t mask = slots->mask;
    for (size_t index = (gap + 1) & mask; slots->items[index].handle; index = (index + 1) & mask) {
        struct slot *slot = &slots->items[index];
        if (((index - home_of(slots, slot->handle)) & mask) >= ((index - gap) & mask)) {
            fill(&slots->items[gap], slot->handle, slot->object);
            gap = index;
        }
    }
    fill(&slots->items[gap], NULL, NULL);
}

void handles_free(struct object *object) {
    struct shard *shard = shard_of(object->handle);
    pthread_mutex_lock(&shard->lock);
    struct slots *slots = shard->slots;
    struct slot *slot = slots ? probe(slots, object->handle) : NULL;
    if (slot && slot->object == object) {
        step_version(shard);
        close_gap(slots, (size_t)(slot - slots->items));
        step_version(shard);
        shard->count--;
    }
    object->next_free = shard->free;
    shard->free = object;
    pthread_mutex_unlock(&shard->lock);
}

void handles_each(void (*action)(struct object *)) {
    for (size_t shard = 0; shard < COUNT_OF(shards); shard++) {
        struct slots *slots = shards[shard].slots;
        for (size_t index = 0; slots && index <= slots->mask; index++)
            if (slots->items[index].object)
                action(slots->items[index].object);
    }
}

void handles_forked(void) {
    for (size_t index = 0; index < COUNT_OF(shards); index++) {
        shards[index].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        shards[index].version = 0;
    }
}
