// The source of the zebin files here, which Intel's ocloc 22.43 (Debian's intel-opencl-icd) compiled:
//   ocloc compile -file intel.cl -device tgllp --format zebin
//   ocloc compile -file intel.cl -device pvc --format zebin -options -cl-intel-256-GRF-per-thread

__attribute__((intel_reqd_sub_group_size(32))) __kernel void on(__global float *data) {
    data[get_global_id(0)] += 1;
}

__attribute__((intel_reqd_sub_group_size(16))) __kernel void reverse(__global float *data) {
    __local float tile[768];
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[767 - get_local_id(0)];
}
