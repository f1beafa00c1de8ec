// OpenCL's built-in functions for gpu-instructions.py, so that clang needs none of AMD's libraries.
#define barrier(fence) \
    (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
     __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define get_local_id(axis) __builtin_amdgcn_workitem_id_x()
#define get_group_id(axis) (axis ? __builtin_amdgcn_workgroup_id_y() : __builtin_amdgcn_workgroup_id_x())
#define get_num_groups(axis) (__builtin_amdgcn_grid_size_x() / GROUP)
#define popcount(bits) (uint)__builtin_popcount(bits)
#define clz(bits) (uint)__builtin_clz(bits)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define rotate __builtin_rotateleft32
#define atomic_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define atomic_max(at, value) __atomic_fetch_max(at, value, __ATOMIC_RELAXED)
