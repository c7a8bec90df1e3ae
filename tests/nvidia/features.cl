// Each kernel uses something that PTX for OpenCL expresses in its own way.

kernel void ranges(global uint *out) {
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    out[y * get_global_size(0) + x] = get_global_id(0) + 3 * get_global_id(1) + 5 * get_group_id(0) +
                                      7 * get_group_id(1) + 11 * get_num_groups(0) + 13 * get_num_groups(1) +
                                      17 * get_work_dim() + 19 * get_global_offset(2) + 23 * get_num_groups(2);
}

kernel void local_arguments(global float *out, local char *first, local float4 *second) {
    local float own[64];
    int l = get_local_id(0);
    own[l] = first[l] = l;
    second[l] = 2 * l;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = own[63 - l] + first[l ^ 1] + second[l ^ 2].w;
}

constant int table[8] = {3, 1, 4, 1, 5, 9, 2, 6};

kernel void constant_table(global int *out) { out[get_global_id(0)] = table[get_global_id(0) & 7]; }

kernel void constant_argument(global int *out, constant int *weights) {
    out[get_global_id(0)] = weights[get_global_id(0) & 63] + table[get_global_id(0) & 7];
}

typedef struct {
    char small;
    double wide;
    float4 vector;
} Values;

kernel void by_value(global float *out, char c, short s, Values v, float2 f, global int *absent) {
    out[get_global_id(0)] = c + s + v.small + v.wide + v.vector.z + f.y + (absent ? 1 : 0);
}

kernel void prints(global int *out) {
    if (get_global_id(0) == 3)
        printf("item %d says %s %f %v2d\n", out[3], "hello", 0.5f, (int2)(1, 2));
    out[get_global_id(0)] = 1;
}

kernel void shared_virtual(global int *inside) { inside[get_global_id(0)] += inside[-1]; }

__attribute__((noinline)) float fetch(global const float *in, int stride) { return in[stride * get_global_id(0)]; }

kernel void calls(global float *out, global const float *in) { out[get_global_id(0)] = fetch(in, 1) + fetch(in, 2); }

kernel void copies(global float4 *out, global const float *in) {
    local float tile[256];
    event_t copied = async_work_group_copy(tile, in + 256 * get_group_id(0), 256, 0);
    wait_group_events(1, &copied);
    out[get_global_id(0)] = vload4(get_local_id(0), tile) + vload4(get_global_id(0), in);
}

constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void image_floats(read_only image2d_t in, write_only image2d_t out, sampler_t given) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 scaled = convert_float2(at) / convert_float2(get_image_dim(in));
    float4 sum = read_imagef(in, nearest, at - 2) + read_imagef(in, smooth, scaled + 0.3f) +
                 read_imagef(in, given, convert_float2(at) - 1.25f) + read_imagef(in, at);
    write_imagef(out, at, 0.25f * sum + (get_image_channel_order(in) == CLK_RGBA ? 0.01f : 0) +
                              (get_image_channel_data_type(out) == CLK_FLOAT ? 0.02f : 0));
}

kernel void image_integers(read_only image2d_t in, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(out, at, 3 * read_imageui(in, nearest, at + 1) + get_image_width(out));
}

kernel void image_volume(read_only image3d_t volume, read_only image2d_array_t layers, read_only image1d_t row,
                         read_only image1d_buffer_t linear, global float4 *out) {
    int i = get_global_id(0);
    out[i] = read_imagef(volume, nearest, (int4)(i & 7, i >> 3 & 7, i >> 6, 0)) +
             read_imagef(layers, nearest, (int4)(i & 7, i >> 3 & 7, i >> 6, 0)) + read_imagef(row, nearest, i) +
             read_imagef(linear, i) + get_image_depth(volume) + get_image_array_size(layers);
}
