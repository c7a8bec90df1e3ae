/* One kernel for each scenario of cases.c, so that a trace tells them apart by name. */
#define ID get_global_id(0)
#define IN_PLACE(name) kernel void name(global int *a) { a[ID] = a[ID] * 3 + 1; }
#define MIX(name) kernel void name(global int *a, global int *b) { if (ID == 0) for (int i = 0; i < 256; i++) a[i] += b[255 - i] * 3; }

IN_PLACE(declared_read_only)
IN_PLACE(no_access)
IN_PLACE(write_only_host)
IN_PLACE(host_pointer)
IN_PLACE(other_queue)
IN_PLACE(out_of_order)
IN_PLACE(overwritten)
IN_PLACE(gated)
IN_PLACE(settles)
IN_PLACE(cloned)
IN_PLACE(rejected)
__attribute__((reqd_work_group_size(64, 1, 1))) IN_PLACE(illegal_groups)
kernel void svm_middle(global int *a) { a[(int)ID - 5] += 1; }
MIX(same_twice)
MIX(overlapping_parts)
MIX(part_and_parent)
MIX(separate_parts)

kernel void prints(global int *a) {
    a[ID] += 1;
    if (ID == 0)
        printf("kernel says %d\n", a[0]);
}

kernel void null_buffer(global int *a, global int *absent, global int *also_absent) {
    a[ID] += absent == 0 && also_absent == 0 ? 5 : 9;
}

typedef struct { char tag; float scale; long shift; } Settings;

kernel void values(global float *a, Settings settings, float4 weights, uchar small, local float *tile) {
    tile[get_local_id(0)] = a[ID] * settings.scale;
    barrier(CLK_LOCAL_MEM_FENCE);
    a[ID] = tile[get_local_size(0) - 1 - get_local_id(0)] + settings.shift + settings.tag + weights.z + small;
}

kernel void offset_range(global int *a) {
    a[get_global_id(1) * 32 + ID] += get_local_size(0) * 100 + get_local_size(1);
}

kernel void no_arguments(void) {}

kernel void svm_chain(global ulong *links, global int *a) {
    a[ID] = ((global int *)links[0])[ID];
}
