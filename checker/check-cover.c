/* Proves that the jobs of the star method cover the board exactly once, by the rules in docs/stars.md. It counts
 * nothing, and shares no code with nqueens. It needs C99.
 *
 *     cc -O2 -o check-cover checker/check-cover.c
 *     nqueens explain LEDGER --job all | ./check-cover
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_N = 32, MAX_SETS = 1 << 16, EVEN = 0, ODD = 1, WHITE = 0, BLACK = 1, NONE = -1 };
typedef uint32_t Set; /* Bit i is line i. */

static int n;
static long line_number = 1;

static void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "check-cover: line %ld: ", line_number);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    exit(1);
}

static void *zeros(size_t bytes) {
    void *memory = calloc(bytes, 1);
    if (!memory) fail("out of memory");
    return memory;
}

/* ---- Sets of lines ---- */

static Set lines[2]; /* The even lines, and the odd lines. */

static int size(Set s) {
    int count = 0;
    for (; s; s &= s - 1) count++;
    return count;
}

/* Line `last` - i for each line i of the set up to `last`. */
static Set reflect(Set s, int last) {
    Set image = 0;
    for (int i = 0; i <= last; i++) image |= (s >> i & 1) << (last - i);
    return image;
}

static Set mirror(Set s) { return reflect(s, n - 1); }
static Set complement(Set s) { return lines[ODD] ^ s; }

/* Tables have an entry for each set of one parity. Bit k of its index is line 2k or 2k + 1. */
static int index_of(Set s) {
    int index = 0;
    for (int k = 0; s; k++, s >>= 2) index |= ((s & 3) != 0) << k;
    return index;
}

static Set set_at(int index, int parity) {
    Set s = 0;
    for (int k = 0; index >> k; k++) s |= (Set)(index >> k & 1) << (2 * k + parity);
    return s;
}

static int sets_of(int parity) { return 1 << size(lines[parity]); }

/* ---- The order, for even n ---- */

static int place_of[MAX_SETS]; /* For each set of odd lines, how many come before it. */

static int place(Set s) { return place_of[index_of(s)]; }
static Set last_line(Set s) { return s & (Set)1 << (n - 1); }
static Set partner(Set s) { return reflect(s, n - 2) | last_line(s); }
static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static int sum_of_squares(Set s) {
    int sum = 0;
    for (int i = 0; i < n; i++) if (s >> i & 1) sum += (2 * i + 2 - n) * (2 * i + 2 - n);
    return sum;
}

static int by_the_five_rules(const void *first, const void *second) {
    Set a = *(const Set *)first;
    Set b = *(const Set *)second;
    int64_t order = size(b) - size(a);
    if (!order) order = (int64_t)last_line(a) - last_line(b);
    if (!order) order = sum_of_squares(b) - sum_of_squares(a);
    if (!order) order = least(a, partner(a)) - least(b, partner(b));
    if (!order) order = (int64_t)a - b;
    return (order > 0) - (order < 0);
}

static void put_sets_in_order(void) {
    static Set sorted[MAX_SETS];
    for (int i = 0; i < sets_of(ODD); i++) sorted[i] = set_at(i, ODD);
    qsort(sorted, sets_of(ODD), sizeof sorted[0], by_the_five_rules);
    for (int i = 0; i < sets_of(ODD); i++) place_of[index_of(sorted[i])] = i;
}

/* ---- Classes ---- */

static int pivots_due[MAX_N / 2 + 1];
static int pivots_seen[MAX_N / 2 + 1];

static int member_size(int colour, int class) { return colour == WHITE ? class + n % 2 : n / 2 - class; }

/* The least sum of squares of `queens` distinct offsets of this parity, from 1 - n to n - 1. NONE if too few exist. */
static int most_central(int queens, int parity) {
    int sum = 0;
    for (int distance = parity; distance < n; distance += 2)
        for (int sides = distance ? 2 : 1; sides && queens; sides--, queens--) sum += distance * distance;
    return queens ? NONE : sum;
}

/* The greatest sum of (2x)^2 over `queens` lines of this parity, where x is a line's offset from the centre. */
static int outermost(int queens, int parity) {
    int sum = 0;
    int low = parity;
    int high = n - 1 - (n - 1 + parity) % 2;
    for (; queens; queens--) {
        int low_offset = n - 1 - 2 * low;
        int high_offset = 2 * high - (n - 1);
        if (low_offset > high_offset) sum += low_offset * low_offset, low += 2;
        else sum += high_offset * high_offset, high -= 2;
    }
    return sum;
}

static int lacks_diagonals(int colour, int class) {
    int on_even_rows = member_size(colour, class);
    int on_odd_rows = colour == WHITE ? class : on_even_rows;
    int queens = on_even_rows + on_odd_rows;
    int sums = most_central(queens, (colour + n - 1) % 2); /* x + y is row + column - (n - 1). */
    int differences = most_central(queens, colour);        /* x - y is row - column. */
    /* The columns have as many queens of each parity as the rows, so the right side is 4 x^2 summed over rows. */
    int greatest = outermost(on_even_rows, EVEN) + outermost(on_odd_rows, ODD);
    return sums == NONE || differences == NONE || sums + differences > greatest;
}

static void check_classes(void) {
    for (int class = 0; class <= n / 2; class++) {
        int seen = pivots_seen[class];
        if (seen == pivots_due[class]) continue;
        if (seen) fail("class %d has only %d of its %d pivots", class, seen, pivots_due[class]);
        if (!lacks_diagonals(WHITE, class) && !lacks_diagonals(BLACK, class)) fail("class %d is missing", class);
    }
}

/* ---- Stars. A colour's number is also the parity of its members' rows. ---- */

static const char *const COLOURS[2] = {"white", "black"};

/* What the rules ask about a set of rows. */
static struct {
    int size;
    int mirror;   /* For odd n: the index of its mirror image. */
    int earliest; /* For even n: the set is late unless this place is before T's. */
} rows[2][MAX_SETS];

static struct {
    long line;             /* Where the list was given, or 0. */
    int stars;             /* How many there are. */
    int star_of[MAX_SETS]; /* The star that has a set as a member, or NONE. */
} lists[2];

static void make_tables(void) {
    for (int i = 0; i < n; i++) lines[i % 2] |= (Set)1 << i;
    if (n % 2 == 0) put_sets_in_order();
    for (int parity = EVEN; parity <= ODD; parity++)
        for (int i = 0; i < sets_of(parity); i++) {
            Set s = set_at(i, parity);
            Set odd = parity == ODD ? s : mirror(s);
            rows[parity][i].size = size(s);
            if (n % 2) rows[parity][i].mirror = index_of(mirror(s));
            else rows[parity][i].earliest = least(place(odd), place(complement(odd)));
            /* For odd n, a set or its mirror image is a pivot, as with the black members. */
            if (parity == ODD) pivots_due[size(s)] += n % 2 ? s <= mirror(s) : place(s) < place(complement(s));
        }
}

/* Checks that a colour's stars partition the sets that the pivot needs. */
static void check_stars(int colour, Set pivot) {
    const int *star_of = lists[colour].star_of;
    int wanted_size = member_size(colour, size(pivot));
    int place_of_t = n % 2 ? 0 : least(place(pivot), place(partner(pivot)));
    if (!lists[colour].line) fail("no %s stars come before pivot %" PRIx32, COLOURS[colour], pivot);
    for (int i = 0, sets = sets_of(colour); i < sets; i++) {
        int wanted = rows[colour][i].size == wanted_size && rows[colour][i].earliest >= place_of_t;
        int held = star_of[i] != NONE;
        int image = rows[colour][i].mirror;
        if (n % 2 && colour == BLACK && image != i) held += star_of[image] != NONE;
        if (held != wanted)
            fail("the %s stars of pivot %" PRIx32 " hold the rows %" PRIx32 " %d times, and should %d times",
                 COLOURS[colour], pivot, set_at(i, colour), held, wanted);
    }
}

/* ---- Pivots and their blocks ---- */

static struct {
    Set pivot;           /* The first on its line. */
    int pivots;          /* How many share these blocks. */
    int whites, blacks;  /* The numbers of stars. */
    int first_black;     /* The black stars before this one are not met. */
    unsigned char *seen; /* For each pair of stars, whether a job has that block. NULL if no pivot is open. */
} current;
static uint64_t total_blocks;

/* Checks a pivot against the lists of stars, and returns the first black star that it must meet. */
static int check_pivot(Set pivot) {
    static unsigned char listed[MAX_SETS];
    static long lines_of_class[MAX_N / 2 + 1][2];
    int class = size(pivot);
    if (listed[index_of(pivot)]++) fail("pivot %" PRIx32 " is listed twice", pivot);
    pivots_seen[class]++;
    for (int colour = WHITE; colour <= BLACK; colour++) {
        long *line = &lines_of_class[class][colour];
        if (n % 2 && *line && *line != lists[colour].line) fail("class %d has two lists of stars", class);
        *line = lists[colour].line;
        check_stars(colour, pivot);
    }
    int first_black = n % 2 ? lists[BLACK].star_of[index_of(complement(pivot))] : 0;
    int is_pivot = n % 2 ? first_black != NONE : place(pivot) < place(complement(pivot));
    if (!is_pivot) fail("%" PRIx32 " is no pivot", pivot);
    return first_black;
}

static void add_block(uint64_t white, uint64_t black) {
    if (!current.seen) fail("a block comes before its pivot");
    if (white >= (uint64_t)current.whites || black >= (uint64_t)current.blacks) fail("a block names an unknown star");
    if (black < (uint64_t)current.first_black) fail("a block has a black star that its pivot must not meet");
    if (current.seen[white * current.blacks + black]++)
        fail("block %" PRIu64 ",%" PRIu64 " of pivot %" PRIx32 " is listed twice", white, black, current.pivot);
    total_blocks += current.pivots;
}

static void close_pivot(void) {
    if (!current.seen) return;
    for (int white = 0; white < current.whites; white++)
        for (int black = current.first_black; black < current.blacks; black++)
            if (!current.seen[(size_t)white * current.blacks + black])
                fail("block %d,%d of pivot %" PRIx32 " is in no job", white, black, current.pivot);
    free(current.seen);
    current.seen = NULL;
}

/* ---- Reading the listing ---- */

static int next = ' '; /* The character that is to be read next. */

static void advance(void) {
    static unsigned char buffer[1 << 16];
    static size_t used, filled;
    if (used == filled) {
        filled = fread(buffer, 1, sizeof buffer, stdin);
        used = 0;
    }
    next = used < filled ? buffer[used++] : EOF;
}

static int take(int character) {
    if (next != character) return 0;
    advance();
    return 1;
}

static int line_has_more(void) {
    while (next == ' ' || next == '\t' || next == '\r') advance();
    return next != '\n' && next != EOF;
}

/* Returns the first word of the next line that is no comment, or "" at the end of the listing. */
static const char *take_keyword(void) {
    static char word[8];
    size_t length = 0;
    while (next != EOF && (!line_has_more() || next == '#')) {
        while (next != '\n' && next != EOF) advance();
        line_number += take('\n');
    }
    for (; 'a' <= next && next <= 'z' && length < sizeof word - 1; advance()) word[length++] = next;
    word[length] = 0;
    if (!length && next != EOF) fail("expected a word in plain ASCII, as `nqueens explain --job all` prints it");
    return word;
}

static int digit(int base) {
    if ('0' <= next && next <= '9') return next - '0';
    return base == 16 && 'a' <= next && next <= 'f' ? next - 'a' + 10 : NONE;
}

static uint64_t take_number(int base) {
    uint64_t number = 0;
    if (!line_has_more() || digit(base) == NONE) fail("expected a number in base %d", base);
    for (; digit(base) != NONE; advance()) {
        number = number * base + digit(base);
        if (number >> 33) fail("a number is too large");
    }
    return number;
}

static Set take_set(int parity) {
    uint64_t s = take_number(16);
    if (s & ~(uint64_t)lines[parity]) fail("%" PRIx64 " is no set of %s lines", s, parity == ODD ? "odd" : "even");
    return (Set)s;
}

static uint64_t read_setting(const char *name, uint64_t most) {
    if (strcmp(take_keyword(), name)) fail("expected `%s`, as `nqueens explain --job all` prints it", name);
    uint64_t value = take_number(10);
    if (value < 1 || value > most || line_has_more()) fail("%s must be one number from 1 to %" PRIu64, name, most);
    return value;
}

static void read_stars(int colour) {
    int *star_of = lists[colour].star_of;
    close_pivot();
    lists[colour].line = line_number;
    for (int i = 0, sets = sets_of(colour); i < sets; i++) star_of[i] = NONE;
    for (lists[colour].stars = 0; line_has_more(); lists[colour].stars++) do {
        Set member = take_set(colour);
        int index = index_of(member);
        if (star_of[index] != NONE) fail("member %" PRIx32 " is listed twice", member);
        star_of[index] = lists[colour].stars;
    } while (take(','));
}

static void read_pivots(void) {
    close_pivot();
    current.pivot = take_set(ODD);
    current.first_black = check_pivot(current.pivot);
    for (current.pivots = 1; line_has_more(); current.pivots++)
        if (check_pivot(take_set(ODD)) != current.first_black) fail("these pivots must meet different stars");
    current.whites = lists[WHITE].stars;
    current.blacks = lists[BLACK].stars;
    current.seen = zeros((size_t)current.whites * current.blacks);
}

static uint64_t jobs;
static unsigned char *job_is_listed; /* A bit for each id. */

static void read_job(void) {
    uint64_t id = take_number(10);
    if (id >= jobs) fail("there is no job %" PRIu64, id);
    job_is_listed[id / 8] |= 1 << id % 8;
    while (line_has_more()) {
        uint64_t white = take_number(10);
        if (!take(',')) fail("a block is two numbers with a comma between them");
        add_block(white, take_number(10));
    }
}

int main(void) {
    n = (int)read_setting("n", MAX_N);
    jobs = read_setting("jobs", (uint64_t)1 << 32);
    job_is_listed = zeros(jobs / 8 + 1);
    make_tables();
    for (const char *word; *(word = take_keyword());) {
        if (!strcmp(word, "job")) read_job();
        else if (!strcmp(word, "pivot")) read_pivots();
        else if (!strcmp(word, "white")) read_stars(WHITE);
        else if (!strcmp(word, "black")) read_stars(BLACK);
        else fail("expected `white`, `black`, `pivot` or `job`");
    }
    if (ferror(stdin)) fail("the listing cannot be read");
    close_pivot();
    check_classes();
    for (uint64_t id = 0; id < jobs; id++)
        if (!(job_is_listed[id / 8] >> id % 8 & 1)) fail("job %" PRIu64 " is not listed", id);
    printf("n %d jobs %" PRIu64 " blocks %" PRIu64 ": the jobs cover the board exactly once\n", n, jobs, total_blocks);
    return 0;
}
