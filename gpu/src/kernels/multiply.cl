// Multiplies a block's white tables by its black ones, and adds the count and the balance to the report.
// docs/stars.md defines the weights and the tilts. A *half* is a set of lines of one parity, as line / 2.
//
// A group takes one black member, and each work-item one set of even columns.

// Unpacks one of a star's 16 members, each of which is a half.
static uint member_of(ulong4 star, uint index) {
    ulong four = index < 8 ? (index < 4 ? star.x : star.y) : (index < 12 ? star.z : star.w);
    return (uint)(four >> index % 4 * 16) & 0xffff;
}

// The lowest `width` bits in the opposite order. `width` is from 1 to 32.
static uint reversed(uint set, uint width) {
    set = (set & 0x55555555) << 1 | (set >> 1 & 0x55555555);
    set = (set & 0x33333333) << 2 | (set >> 2 & 0x33333333);
    set = (set & 0x0f0f0f0f) << 4 | (set >> 4 & 0x0f0f0f0f);
    set = (set & 0x00ff00ff) << 8 | (set >> 8 & 0x00ff00ff);
    return rotate(set, 16u) >> (32 - width);
}

// Moves bit i of a half to bit 2i.
static uint spread_out(uint set) {
    set = (set | set << 8) & 0x00ff00ff;
    set = (set | set << 4) & 0x0f0f0f0f;
    set = (set | set << 2) & 0x33333333;
    return (set | set << 1) & 0x55555555;
}

static int hash(ulong x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9UL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebUL;
    return (int)((x ^ x >> 31) >> 34);
}

// The tilt of a set of lines, given as two halves. The halves must not both be empty.
static int tilt(uint n, uint even, uint odd) {
    uint set = spread_out(even) | spread_out(odd) << 1;
    uint below = popcount(~set & (set - 1));
    uint above = clz(set) + n - 32;
    int difference = hash(set >> below) - hash(reversed(set, n) >> above);
    int lean = (int)(below >> n % 2) - (int)(above >> n % 2);
    return lean > 0 ? difference : lean < 0 ? -difference : 0;
}

// Where a set of odd lines (x) and its complement (y) stand in the symmetry's order.
static uint2 places_of(global const ushort *places, uint n, uint odd_lines) {
    return (uint2)(places[odd_lines], places[((1u << n / 2) - 1) ^ odd_lines]);
}

// Packs the places of a split's four halves into one number, so that comparing numbers compares splits.
static ulong key(uint a, uint b, uint c, uint d) { return (ulong)(a << 16 | b) << 32 | (c << 16 | d); }

// A split's weight for even n. Takes the places of a split's four halves, in the order in which splits are compared.
static uint even_weight(uint2 a, uint2 b, uint2 c, uint2 d) {
    ulong images[8] = {
        key(a.x, b.x, c.x, d.x), key(b.x, a.x, d.x, c.x), key(c.x, d.x, a.x, b.x), key(d.x, c.x, b.x, a.x),
        key(a.y, b.y, d.y, c.y), key(b.y, a.y, c.y, d.y), key(d.y, c.y, a.y, b.y), key(c.y, d.y, b.y, a.y),
    };
    uint equal = 0;
    bool comes_first = true;
#pragma unroll
    for (uint i = 0; i < 8; i++) {
        equal += images[i] == images[0];
        comes_first &= images[i] >= images[0];
    }
    // The images that equal the split form a group, so there are 1, 2, 4 or 8.
    return comes_first ? 8 >> popcount(equal - 1) : 0;
}

// A split's weight for odd n, where the even lines do not matter.
static uint odd_weight(global const ushort *places, uint n, uint pivot, uint odd_rows) {
    uint weight = places[pivot] < places[odd_rows] ? 2 : places[pivot] == places[odd_rows] ? 1 : 0;
    if (reversed(pivot, n / 2) != pivot) weight *= 2;
    if (reversed(odd_rows, n / 2) != odd_rows) weight *= 2;
    return weight;
}

// Adds to a number of several words. Each carry is seen by exactly one work-item, whatever their order.
static void add_with_carry(global uint *words, uint word_count, ulong value) {
    for (uint i = 0; i < word_count; i++) {
        uint low = (uint)value;
        uint before = atomic_add(words + i, low);
        value = (value >> 32) + (before + low < before);
    }
}

// The values that depend only on the rows, and so are computed once for each white member.
typedef struct {
    int white_tilt;
    int black_tilt;
    uint2 even_places;
} Rows;

// The white tables, one for each black member, start at the cell `first_white`, and the black ones at
// `first_black`. Bit 0 of `mirrored` says that the white ones were filled for the pivot's partner, and
// bit 1 says so of the black ones.
GROUP_KERNEL multiply(
    global const uint *restrict tables, uint first_white, uint first_black, uint mirrored, uint height,
    global const ushort *restrict sets, uint first_set, global const ushort *restrict ranks,
    global const ushort *restrict places, uint n, uint pivot,
    ulong4 white_star, uint white_members, ulong4 black_star, global uint *report)
{
    local Rows rows[LANES];
    local ulong sums[3][GROUP];
    uint item = get_local_id(0);
    uint black = get_group_id(1);
    uint width = (n + 1) / 2;
    uint all_even = (1u << width) - 1;
    uint all_odd = (1u << n / 2) - 1;
    uint odd_rows = all_odd ^ member_of(black_star, black);

    if (item < white_members) {
        uint even_rows = member_of(white_star, item);
        rows[item].white_tilt = tilt(n, even_rows, odd_rows);
        rows[item].black_tilt = tilt(n, all_even ^ even_rows, all_odd ^ odd_rows);
        rows[item].even_places = places_of(places, n, reversed(even_rows, n / 2));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // The products are summed in two halves of 32 bits, which cannot overflow.
    ulong low = 0;
    ulong high = 0;
    ulong balance = 0;
    uint rank = get_group_id(0) * GROUP + item;
    if (rank < height) {
        uint set = sets[first_set + rank];
        uint white_rank = ranks[mirrored & 1 ? reversed(set, width) : set];
        uint black_rank = ranks[all_even ^ (mirrored & 2 ? reversed(set, width) : set)];
        int white_tilt = tilt(n, set, pivot);
        int black_tilt = tilt(n, all_even ^ set, all_odd ^ pivot);
        uint2 pivot_places = places_of(places, n, pivot);
        uint2 column_places = places_of(places, n, reversed(set, n / 2));
        uint2 odd_places = places_of(places, n, odd_rows);
        uint weight = odd_weight(places, n, pivot, odd_rows);
#pragma unroll 1
        for (uint white = 0; white < white_members; white++) {
            if (n % 2 == 0) weight = even_weight(pivot_places, column_places, odd_places, rows[white].even_places);
            uint white_cell = tables[first_white + (black * height + white_rank) * LANES + white];
            uint black_cell = tables[first_black + (white * height + black_rank) * LANES + black];
            ulong product = (ulong)white_cell * black_cell;
            low += weight * (product & 0xffffffff);
            high += weight * (product >> 32);
            ulong white_term = white_cell * (ulong)(long)(white_tilt + rows[white].white_tilt);
            ulong black_term = black_cell * (ulong)(long)(black_tilt + rows[white].black_tilt);
            balance += weight * (white_term + black_term);
        }
    }
    sums[0][item] = low;
    sums[1][item] = high;
    sums[2][item] = balance;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item >= 3) return;
    ulong sum = 0;
#pragma unroll 4
    for (uint i = 0; i < GROUP; i++) sum += sums[item][i];
    if (item < 2) add_with_carry(report + REPORT_COUNT + item, 3 - item, sum);
    else add_with_carry(report + REPORT_BALANCE, 2, sum);
}
