// Lets NVIDIA's CUDA compiler build the OpenCL kernels, for gpu-instructions.py.
// That script rewrites the few things that a macro cannot.
typedef unsigned uint;
typedef unsigned short ushort;
typedef unsigned long ulong;
#define kernel extern "C" __attribute__((global))
#define reqd_work_group_size(x, y, z) launch_bounds(x)
#define restrict __restrict__
#define barrier(fence) __syncthreads()
#define get_local_id(axis) threadIdx.x
#define get_group_id(axis) (axis ? blockIdx.y : blockIdx.x)
#define get_num_groups(axis) gridDim.x
#define popcount __popc
#define clz __clz
#define rotate(bits, by) __funnelshift_l(bits, bits, by)
#define atomic_add atomicAdd
#define atomic_max atomicMax
