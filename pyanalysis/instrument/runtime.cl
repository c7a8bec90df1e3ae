/* Goes before each rewritten unit, after the sizes that runtime.py defines. It is plain OpenCL C 1.1.
 *
 * The kernel runs twice. The counting pass adds up counters and marks each global byte in a bitmap.
 * The sampling pass appends records of addresses. Recording uses no barrier or local memory. */

#if __OPENCL_C_VERSION__ >= 120
#define __clprof_static static
#else
#define __clprof_static
#endif
/* Intel's compiler narrows a kernel that makes calls, even against its required sub-group size. */
#if __clprof_PINS_SUB_GROUPS
#define __clprof_apart __clprof_static
#else
#define __clprof_apart __clprof_static __attribute__((noinline))
#endif
#define __clprof_inline __clprof_static __attribute__((always_inline))
#if __clprof_INLINE
#define __clprof_hot __clprof_inline
#else
#define __clprof_hot __clprof_apart
#endif

#if __clprof_INLINE_MARKS
#define __clprof_marking __clprof_inline
#else
#define __clprof_marking __clprof_apart
#endif

/* PoCL crashes if the optimiser carries a local variable's address into a function, as a constant. */
#if __clprof_POCL
#define __clprof_opaque __attribute__((used))
#else
#define __clprof_opaque
#endif

#define __clprof_NO_REGION 0xFFFu

struct __clprof_state {
    __global const ulong *settings;
    volatile __global uint *totals;
    __global uint *out;
    size_t start[__clprof_REGIONS + 1];
#if __clprof_PRIVATE_COUNTERS
    ulong counts[__clprof_COUNTERS];
#endif
#if __clprof_UNGUARDS_BARRIERS
    volatile __local uint *votes;
    /* Volatile, or PoCL would find loops that all work-items enter, and put guarded barriers into them. */
    volatile uint skip;
    uint round;
#endif
    uint sampling, group, item, salt;
};
typedef __private struct __clprof_state *__clprof_context;

/* settings: whether to count (0), sample (1) or do both (2), the seed, room for records, each region's size
 * and first bit, then for each site the share of 2^32 to sample. */
#define __clprof_only_samples(c) ((c)->sampling == 1)
#define __clprof_zero (size_t)(__clprof->settings[0] >> 2)
#define __clprof_region_size(c, region) (c)->settings[3 + 2 * (region)]
#define __clprof_region_bit(c, region) (c)->settings[4 + 2 * (region)]
#define __clprof_share(c, site) (c)->settings[3 + 2 * __clprof_REGIONS + (site)]

__clprof_inline uint __clprof_mix(uint x) {
    x = (x ^ (x >> 16)) * 0x85EBCA6Bu;
    x = (x ^ (x >> 13)) * 0xC2B2AE35u;
    return x ^ (x >> 16);
}

/* Not every device has 64-bit atomics. */
__clprof_apart void __clprof_add(__clprof_context c, uint counter, ulong amount) {
    if (__clprof_only_samples(c) || !amount)
        return;
    volatile __global uint *total = c->totals + 2 * (c->group % __clprof_STRIPES * __clprof_STRIPE + counter);
    uint low = (uint)amount, before = atomic_add(total, low);
    uint high = (uint)(amount >> 32) + (before + low < before);
    if (high)
        atomic_add(total + 1, high);
}

#if __clprof_PRIVATE_COUNTERS
#define __clprof_count(counter, amount) (void)(__clprof->counts[counter] += (amount))
#else
#define __clprof_count(counter, amount) __clprof_add(__clprof, counter, amount)
#endif

__clprof_apart void __clprof_enter(__clprof_context c, uint group, uint item) {
    c->sampling = (uint)c->settings[0];
    c->group = group;
    c->item = item;
    c->salt = __clprof_mix(__clprof_mix((uint)c->settings[1] + group) + item / 64);
#if __clprof_PRIVATE_COUNTERS
    for (uint i = 0; i < __clprof_COUNTERS; i++)
        c->counts[i] = 0;
#endif
}

__clprof_apart void __clprof_leave(__clprof_context c) {
#if __clprof_PRIVATE_COUNTERS
    for (uint i = 0; !__clprof_only_samples(c) && i < __clprof_COUNTERS; i++)
        if (c->counts[i])
            __clprof_add(c, i, c->counts[i]);
#endif
}

/* These serve barriers.py. */
#if __clprof_UNGUARDS_BARRIERS
#define __clprof_prepare_skipping                                                                            \
    __local uint __clprof_votes[2];                                                                          \
    __clprof->votes = __clprof_votes;                                                                        \
    __clprof->skip = __clprof->round = 0

/* Whether any work-item of the group is not skipping. Rounds alternate between two words, so that one barrier
 * is enough. What an earlier group left there can at worst cause a trip that all skip. */
#define __clprof_any_runs                                                                                    \
    ({                                                                                                       \
        __clprof->round++;                                                                                   \
        if (!__clprof->skip)                                                                                 \
            __clprof->votes[__clprof->round % 2] = __clprof->round;                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                        \
        __clprof->votes[__clprof->round % 2] == __clprof->round;                                             \
    })

/* No one initialiser suits scalars, vectors and structs. The comma drops qualifiers. */
#define __clprof_zeroed(name, like)                                                                          \
    typedef __typeof__(0, like) name##_type;                                                                 \
    union {                                                                                                  \
        char bytes[sizeof(name##_type)];                                                                     \
        name##_type value;                                                                                   \
    } name = {{0}}
#else
#define __clprof_prepare_skipping
#endif

#define __clprof_kernel_parameters                                                                           \
    __global const ulong *__clprof_settings, __global uint *__clprof_totals, __global uint *__clprof_out

#define __clprof_linear(id, size) (uint)(id(0) + size(0) * (id(1) + size(1) * id(2)))

#define __clprof_enter_kernel                                                                                \
    struct __clprof_state __clprof_own;                                                                      \
    __clprof_context __clprof = &__clprof_own;                                                               \
    const uint __clprof_path = 1;                                                                            \
    __clprof->settings = __clprof_settings;                                                                  \
    __clprof->totals = __clprof_totals;                                                                      \
    __clprof->out = __clprof_out;                                                                            \
    __clprof_prepare_skipping;                                                                               \
    __clprof_enter(__clprof, __clprof_linear(get_group_id, get_num_groups),                                  \
                   __clprof_linear(get_local_id, get_local_size))

#define __clprof_enter_called_kernel __clprof_context __clprof = (__clprof_context)(size_t)__clprof_address

/* The region among `first` to `end` that holds the bytes. Arguments may alias, so the named one goes first.
 */
__clprof_inline uint __clprof_find(__clprof_context c, size_t address, uint bytes, uint first, uint end,
                                   int named) {
#define __clprof_holds(i)                                                                                    \
    (address >= c->start[i] && address - c->start[i] + bytes <= __clprof_region_size(c, i))
    if (named >= 0 && __clprof_holds(named))
        return named;
    for (uint i = first; i < end; i++)
        if (__clprof_holds(i))
            return i;
    return __clprof_NO_REGION;
}

__clprof_inline uint __clprof_find_local(__clprof_context c, size_t address) {
    uint nearest = __clprof_NO_REGION;
    for (uint i = __clprof_FIRST_LOCAL; i < __clprof_REGIONS; i++)
        if (c->start[i] <= address && (nearest == __clprof_NO_REGION || c->start[i] > c->start[nearest]))
            nearest = i;
    return nearest;
}

/* The choice depends on nothing that differs within a wave's request, so requests are kept whole. */
#define __clprof_is_chosen(c, site, step)                                                                    \
    __builtin_expect(__clprof_mix((c)->salt + (step)) < __clprof_share(c, site), 0)

/* While sampling, the first total is the number of records. */
__clprof_apart void __clprof_append(__clprof_context c, uint site, uint step, uint region, ulong address) {
    if (c->totals[0] > c->settings[2])
        return;
    uint index = atomic_inc(c->totals);
    if (index >= c->settings[2])
        return;
    if (region != __clprof_NO_REGION)
        address -= c->start[region];
    __global uint *record = c->out + 6 * (size_t)index;
    record[0] = (uint)address;
    record[1] = (uint)(address >> 32);
    record[2] = site | region << 20;
    record[3] = step;
    record[4] = c->group;
    record[5] = c->item;
}

/* Words of the bitmap alternate: 32 bytes read, the same 32 written. `planes` has a bit for each. */
__clprof_inline void __clprof_mark_word(__clprof_context c, ulong bit, uint count, uint planes) {
    __global uint *word = c->out + 2 * (size_t)(bit / 32);
    uint mask = 0xFFFFFFFFu >> (32 - count) << (uint)(bit % 32);
    if ((planes & 1) && (word[0] & mask) != mask)
        atomic_or(word, mask);
    if ((planes & 2) && (word[1] & mask) != mask)
        atomic_or(word + 1, mask);
}

__clprof_apart void __clprof_mark_words(__clprof_context c, ulong bit, uint bytes, uint planes) {
    while (bytes) {
        uint room = 32 - (uint)(bit % 32), count = bytes < room ? bytes : room;
        __clprof_mark_word(c, bit, count, planes);
        bit += count;
        bytes -= count;
    }
}

/* After the counters' copies, each site has a flag. */
__clprof_apart void __clprof_flag_outside(__clprof_context c, uint site) {
    volatile __global uint *flag = c->totals + 2 * __clprof_STRIPES * __clprof_STRIPE + site;
    if (!*flag)
        *flag = 1;
}

__clprof_marking void __clprof_mark(__clprof_context __clprof, uint site, size_t address, uint bytes,
                                    uint planes, int named) {
    uint region = __clprof_find(__clprof, address, bytes, 0, __clprof_FIRST_CONSTANT, named);
    if (region == __clprof_NO_REGION) {
        __clprof_count(0, 1);
        __clprof_flag_outside(__clprof, site);
        return;
    }
    ulong bit = __clprof_region_bit(__clprof, region) + (address - __clprof->start[region]);
    if (bit % 32 + bytes <= 32)
        __clprof_mark_word(__clprof, bit, bytes, planes);
    else
        __clprof_mark_words(__clprof, bit, bytes, planes);
}

__clprof_apart void __clprof_append_found(__clprof_context c, uint site, uint step, size_t address,
                                          uint first, uint end, int named) {
    __clprof_append(c, site, step, __clprof_find(c, address, 1, first, end, named), address);
}

__clprof_opaque __clprof_apart void __clprof_append_local(__clprof_context c, uint site, uint step,
                                                          size_t address) {
    __clprof_append(c, site, step, __clprof_find_local(c, address), address);
}

#define __clprof_access                                                                                      \
    __clprof_context c, uint site, uint step, uint offset, uint bytes, uint planes, int named

__clprof_hot __global void *__clprof_global(const volatile __global void *object, __clprof_access) {
    size_t address = (size_t)object + offset;
    if (!c->sampling)
        __clprof_mark(c, site, address, bytes, planes, named);
    else if (__clprof_is_chosen(c, site, step))
        __clprof_append_found(c, site, step, address, 0, __clprof_FIRST_CONSTANT, named);
    return (__global void *)object;
}

__clprof_hot __constant void *__clprof_constant(const volatile __constant void *object, __clprof_access) {
    if (c->sampling && __clprof_is_chosen(c, site, step))
        __clprof_append_found(c, site, step, (size_t)object + offset, __clprof_FIRST_CONSTANT,
                              __clprof_FIRST_LOCAL, named);
    return (__constant void *)object;
}

__clprof_opaque __clprof_hot __local void *__clprof_local(const volatile __local void *object,
                                                          __clprof_access) {
    size_t address = (size_t)object + offset;
    if (c->sampling && __clprof_is_chosen(c, site, step))
        __clprof_append_local(c, site, step, address);
    return (__local void *)object;
}

__clprof_hot long __clprof_way(__clprof_context c, uint site, uint step, long way) {
    if (c->sampling && __clprof_is_chosen(c, site, step))
        __clprof_append(c, site, step, __clprof_NO_REGION, way);
    return way;
}

/* A group copy's bytes, for the first work-item alone. */
__clprof_apart ulong __clprof_copy(__clprof_context c, uint site, size_t address, size_t elements,
                                   size_t stride, uint bytes, uint planes) {
    if (c->sampling || c->item)
        return 0;
    for (size_t i = 0; i < elements; i++)
        __clprof_mark(c, site, address + i * stride * bytes, bytes, planes, -1);
    return (ulong)elements * bytes;
}

#if __clprof_GENERIC
/* It has two sites and two counters in a row: global, then local. */
__clprof_opaque __clprof_hot void *__clprof_generic(const volatile void *object, __clprof_context __clprof,
                                                    uint site, uint step, uint offset, uint bytes,
                                                    uint planes, uint counter) {
    void *plain = (void *)object;
    bool is_global = to_global(plain), is_local = to_local(plain);
    if (is_global && is_local) {
        /* With one flat address space, as on a CPU, both conversions succeed. */
        size_t address = (size_t)plain + offset;
        uint region = __clprof_find(__clprof, address, 1, 0, __clprof_REGIONS, -1);
        is_global = region < __clprof_FIRST_CONSTANT;
        is_local = region >= __clprof_FIRST_LOCAL && region != __clprof_NO_REGION;
    }
    if (is_global) {
        __clprof_count(counter, 1);
        __clprof_global(to_global(plain), __clprof, site, step, offset, bytes, planes, -1);
    } else if (is_local) {
        __clprof_count(counter + 1, 1);
        __clprof_local(to_local(plain), __clprof, site + 1, step, offset, bytes, planes, -1);
    }
    return plain;
}
#endif

#if __clprof_IMAGES
/* Orders and types from later versions go by their numbers, which older compilers have no names for. */
__clprof_hot uint __clprof_pixel_bytes(int order, int type) {
    if (type == CLK_UNORM_SHORT_565 || type == CLK_UNORM_SHORT_555)
        return 2;
    if (type == CLK_UNORM_INT_101010 || type == 0x10E0)
        return 4;
    uint channels = 4, bytes = 4;
    if (order == CLK_R || order == CLK_A || order == CLK_INTENSITY || order == CLK_LUMINANCE ||
        order == 0x10BD)
        channels = 1;
    else if (order == CLK_RG || order == CLK_RA)
        channels = 2;
    else if (order == CLK_RGB || order == 0x10BF)
        channels = 3;
    if (type == CLK_SNORM_INT8 || type == CLK_UNORM_INT8 || type == CLK_SIGNED_INT8 ||
        type == CLK_UNSIGNED_INT8)
        bytes = 1;
    else if (type == CLK_SNORM_INT16 || type == CLK_UNORM_INT16 || type == CLK_SIGNED_INT16 ||
             type == CLK_UNSIGNED_INT16 || type == CLK_HALF_FLOAT)
        bytes = 2;
    return channels * bytes;
}
#endif
