// Adds a row to the lists of several tables. A group makes the list of one set of columns of one table.
//
// Each column of the set has a *parent* list: the list of the set without that column. A parent's placement
// *survives* if it does not attack the new row's square in that column, and the new list is all the survivors.
// The group reads the parents twice: first each work-item counts its survivors, and then it writes them to a
// range of its own. So neither loop needs an atomic operation or a barrier.
//
// Work-items read two placements at once. A list therefore starts at an even index, and one of odd
// length is padded with a placement that takes every diagonal, and so never survives.

// A parent list, and the diagonals of the queen that joins it.
typedef struct __attribute__((aligned(16))) {
    uint first_pair;
    uint end_pair;
    uint rising;
    uint falling;
} Parent;

static bool fits(uint rising, uint falling, Parent parent) {
    return !((rising & parent.rising) | (falling & parent.falling));
}

static uint count_survivors(global const uint4 *pairs, Parent parent) {
    uint survivors = 0;
#pragma unroll 1
    for (uint index = parent.first_pair + get_local_id(0); index < parent.end_pair; index += GROUP) {
        uint4 pair = pairs[index];
        if (fits(pair.x, pair.y, parent)) survivors++;
        if (fits(pair.z, pair.w, parent)) survivors++;
    }
    return survivors;
}

// Returns the index after the last placement written.
static uint write_survivors(global const uint4 *pairs, Parent parent, global uint2 *children, uint next) {
#pragma unroll 1
    for (uint index = parent.first_pair + get_local_id(0); index < parent.end_pair; index += GROUP) {
        uint4 pair = pairs[index];
        if (fits(pair.x, pair.y, parent)) children[next++] = (uint2)(pair.x | parent.rising, pair.y | parent.falling);
        if (fits(pair.z, pair.w, parent)) children[next++] = (uint2)(pair.z | parent.rising, pair.w | parent.falling);
    }
    return next;
}

// `rows` has a row for each table, and `columns` a column for each bit of a set, both as line / 2.
// Only the bits in `allowed` take the new queen. `parent_sets` is 0 where all tables have one parent.
//
// If the lists need more than `capacity` placements, the report says so for this level and all later ones.
GROUP_KERNEL extend(
    global const uint4 *restrict parent_pairs, global const uint2 *restrict parent_spans, uint parent_sets,
    global uint2 *restrict children, global uint2 *restrict spans,
    global const ushort *restrict sets, uint first_set, global const ushort *restrict ranks,
    ulong rows, uint row_parity, ulong columns, uint column_parity, uint allowed,
    global uint *report, uint level, uint capacity)
{
    local Parent parents[MAX_WIDTH];
    local uint length;
    local uint start;
    uint item = get_local_id(0);
    uint table = get_group_id(1);
    uint set = sets[first_set + get_group_id(0)];
    uint list = table * get_num_groups(0) + get_group_id(0);
    global uint *used = report + REPORT_USED + level;
    bool overflowed = level > 0 && used[-1] > capacity;
    uint choices = overflowed ? 0 : set & allowed;

    if (item < MAX_WIDTH && choices >> item & 1) {
        uint2 span = parent_spans[table * parent_sets + ranks[set ^ 1 << item]];
        uint row = 2 * nibble(rows, table) + row_parity;
        uint column = 2 * nibble(columns, item) + column_parity;
        uint rising = 1u << (row + column) / 2;
        uint falling = 1u << (column + 32 - row) / 2;
        Parent parent = {span.x / 2, (span.x + span.y + 1) / 2, rising, falling};
        parents[count_below(choices, item)] = parent;
    }
    if (item == 0) length = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint parent_count = popcount(choices);
    uint survivors = 0;
#pragma unroll 1
    for (uint i = 0; i < parent_count; i++) survivors += count_survivors(parent_pairs, parents[i]);
    uint offset = atomic_add(&length, survivors);
    barrier(CLK_LOCAL_MEM_FENCE);

    // A level is at most MAX_WIDTH times as long as the one before, and the host keeps that within 32 bits.
    uint room = length + length % 2;
    if (item == 0) start = atomic_add(used, overflowed && list == 0 ? capacity + 1 : room);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (start + room > capacity) return;
    if (item == 0) {
        spans[list] = (uint2)(start, length);
        if (length % 2) children[start + length] = (uint2)(~0u, ~0u);
    }
    uint next = start + offset;
#pragma unroll 1
    for (uint i = 0; i < parent_count; i++) next = write_survivors(parent_pairs, parents[i], children, next);
}
