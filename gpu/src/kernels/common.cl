// What the kernels share. They are OpenCL C 1.2 with no extension, so every device runs the same code.
//
// The host sets these macros:
//   GROUP       the work-items of a group: 32, or 64 where the hardware runs that many in lockstep
//   LEFT        the most even columns that a stem leaves (count_tails.cl only)
//   CARRY_SAVE  1 where a popcount is slower than other operations (count_tails.cl only)

#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// The most members of a star, and so the cells in a row of a table.
#define LANES 16
// The most lines of one parity.
#define MAX_WIDTH 16

// The words of the report that the host reads after each step. `Report` in report.rs has the same order.
#define REPORT_COUNT 0    // 3 words, lowest first
#define REPORT_BALANCE 3  // 2 words, lowest first
#define REPORT_LONGEST 5  // the longest list of the last level
#define REPORT_USED 6     // a word for each level: the placements that its lists need

// A placement is its rising diagonals (x) and its falling ones (y).
// A span is a list's start (x) and length (y), in placements.

// Unpacks one of 16 numbers of four bits each.
static uint nibble(ulong numbers, uint index) { return (uint)(numbers >> 4 * index) & 15; }

// How many members of a set are lower than `line`.
static uint count_below(uint set, uint line) { return popcount(set & ((1u << line) - 1)); }
