// Counts the ways to add each member's last two queens to the last lists, and adds them to the tables.
// A group takes the list of one set of columns of one table.
//
// The group transposes a batch of placements, so that a *word* has a bit for each of 32 placements on one
// diagonal. Each work-item then takes one member and some of the words, and keeps a counter in registers
// for every pair of the columns that the set leaves.

#define WORDS (GROUP / 2)
#define BATCH (32 * WORDS)
#define PAIRS (LEFT * (LEFT - 1) / 2)
#define PAIR(low, high) ((high) * ((high) - 1) / 2 + (low))
// The distance between two diagonals in local memory. The extra 2 keeps the work-items of two words on different banks.
#define STRIDE (GROUP + 2)
// The index, after the 32 diagonals, of a mask of the bits that are real placements. A list may not fill its words.
#define IN_LIST 32

// A column that the set leaves free. The rank of the set with two more columns is the lower column's `rank`
// plus the higher column's `rise`.
typedef struct __attribute__((aligned(16))) {
    uint offset;  // from a row's diagonal in column 0 to its diagonal in this column, in bytes of local memory
    uint rank;
    uint rise;
} Column;

// Transposes 32 by 32 bits. Each step leaves some words rotated, which is undone once at the end.
static void transpose(uint *bits) {
#pragma unroll
    for (uint step = 0; step < 5; step++) {
        uint width = 16 >> step;
        uint low = 0xffffffffu / ((1u << width) + 1);
#pragma unroll
        for (uint i = 0; i < 32; i++) {
            if (i & width) continue;
            uint other = rotate(bits[i + width], width);
            uint differing = (bits[i] ^ other) & low;
            bits[i + width] = bits[i] ^ differing;
            bits[i] = other ^ differing;
        }
    }
#pragma unroll
    for (uint i = 1; i < 32; i++) bits[i] = rotate(bits[i], 32 - i);
}

// Transposes one word's rising or falling diagonals. A word takes every `words`-th placement, so that neighbouring
// work-items read neighbouring memory. It reads up to 31 placements past the batch.
static void stage_word(global const uint *batch, uint length, uint words, local uint *stage, uint item) {
    uint word = item % WORDS;
    uint direction = item / WORDS;
    if (word >= words) return;
    global const uint *diagonals = batch + 2 * word + direction;
    uint bits[32];
#pragma unroll
    for (uint i = 0; i < 32; i++, diagonals += 2 * words) bits[i] = *diagonals;
    transpose(bits);
#pragma unroll
    for (uint i = 0; i < 32; i++) stage[i * STRIDE + item] = bits[i];
    stage[IN_LIST * STRIDE + item] = ~0u >> (31 - (length - word - 1) / words);
}

// The placements of a word that attack the square in this row and column.
static uint attackers(local const uint *word, uint row, Column column) {
    local const char *rising = (local const char *)(word + row / 2 * STRIDE);
    local const char *falling = (local const char *)(word + (32 - row) / 2 * STRIDE + WORDS);
    return *(local const uint *)(rising + column.offset) | *(local const uint *)(falling + column.offset);
}

// Adds the set bits of two words to a counter. The counter's value is `counter_value(*sum, *odd)`.
static void add_bits(uint *sum, uint *odd, uint first, uint second) {
#if CARRY_SAVE
    // The words are added to a counter of one bit for each placement, and only its carries are counted.
    uint between = *odd ^ first;
    *sum += popcount((*odd & first) | (between & second));
    *odd = between ^ second;
#else
    *sum += popcount(first) + popcount(second);
#endif
}

static uint counter_value(uint sum, uint odd) { return CARRY_SAVE ? 2 * sum + popcount(odd) : sum; }

// `lower_rows` and `upper_rows` have each member's two tail rows, as line / 2. The first of the tables
// starts at the cell `first_cell`, and each has `height` rows.
GROUP_KERNEL count_tails(
    global const uint *restrict lists, global const uint2 *restrict spans,
    global const ushort *restrict sets, uint first_set, global const ushort *restrict ranks, uint all_columns,
    ulong lower_rows, ulong upper_rows, uint row_parity, uint members,
    global uint *tables, uint first_cell, uint height,
    global uint *report, uint level, uint capacity)
{
    local uint stage[(IN_LIST + 1) * STRIDE];
    local Column columns[LEFT];
    uint item = get_local_id(0);
    uint table = get_group_id(1);
    uint set = sets[first_set + get_group_id(0)];
    uint left = all_columns ^ set;
    uint left_count = popcount(left);
    uint2 span = spans[table * get_num_groups(0) + get_group_id(0)];
    uint length = report[REPORT_USED + level] > capacity ? 0 : span.y;

    if (item < MAX_WIDTH && left >> item & 1) {
        uint with_lowest = set | (left & -left);
        uint rise = ranks[with_lowest | 1 << item] - ranks[with_lowest];
        Column column = {item * STRIDE * 4, ranks[set | 1 << item], rise};
        columns[count_below(left, item)] = column;
    }
    // A set that leaves fewer than LEFT columns counts column 0 in their place, and drops those counts.
    if (item >= left_count && item < LEFT) {
        Column unused = {0, 0, 0};
        columns[item] = unused;
    }
    if (item == 0) atomic_max(report + REPORT_LONGEST, length);

    // A *team* has one work-item for each member. The group forms as many teams as fit, and they share out the words.
    uint teams = GROUP / members;
    uint team = item / members;
    uint member = item - team * members;
    uint lower_row = 2 * nibble(lower_rows, member) + row_parity;
    uint upper_row = 2 * nibble(upper_rows, member) + row_parity;

    uint sums[PAIRS] = {0};
    uint odd[PAIRS] = {0};
    for (uint done = 0; done < length; done += BATCH) {
        uint batch_length = min(length - done, (uint)BATCH);
        uint words = (batch_length + 31) / 32;
        stage_word(lists + 2 * (span.x + done), batch_length, words, stage, item);
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 1
        for (uint word = team < teams ? team : words; word < words; word += teams) {
            uint in_list = stage[IN_LIST * STRIDE + word];
            // For each column: the placements that leave the square in the member's row free.
            uint lower[LEFT];
            uint upper[LEFT];
#pragma unroll
            for (uint high = 0; high < LEFT; high++) {
                lower[high] = ~attackers(stage + word, lower_row, columns[high]) & in_list;
                upper[high] = ~attackers(stage + word, upper_row, columns[high]) & in_list;
#pragma unroll
                for (uint low = 0; low < LEFT; low++) {
                    if (low >= high) continue;
                    uint pair = PAIR(low, high);
                    add_bits(&sums[pair], &odd[pair], lower[low] & upper[high], upper[low] & lower[high]);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (team >= teams || 32 * team >= length) return;
    uint own_cell = first_cell + table * height * LANES + member;
    uint rows_apart = (upper_row - lower_row) / 2;
#pragma unroll
    for (uint high = 1; high < LEFT; high++) {
        if (high >= left_count) continue;
        // The two tail queens attack each other if their columns are as far apart as their rows. That pair adds 0.
        uint attacked = columns[high].offset - rows_apart * STRIDE * 4;
#pragma unroll
        for (uint low = 0; low < LEFT; low++) {
            if (low >= high) continue;
            uint count = counter_value(sums[PAIR(low, high)], odd[PAIR(low, high)]);
            uint cell = own_cell + (columns[high].rise + columns[low].rank) * LANES;
            atomic_add(tables + cell, columns[low].offset == attacked ? 0 : count);
        }
    }
}
