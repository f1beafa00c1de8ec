/* Counts one job of the star method again, from the definitions in docs/stars.md. It shares no code with
 * nqueens. It needs C99 and unsigned __int128, as GCC and Clang have.
 *
 *     cc -O3 -o check-job checker/check-job.c
 *     nqueens explain LEDGER --job J | ./check-job
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_N = 32, MAX_MEMBERS = 16, MAX_CHOICES = 12870 /* 16 choose 8 */, WHITE = 0, BLACK = 1, END = -1 };
typedef uint64_t Set; /* Bit i is line i, or diagonal i. */
typedef struct { int size; Set member[MAX_MEMBERS]; } Star;

static int n;
static Set all, even, odd;      /* The board's lines. */
static unsigned __int128 count; /* The two results. */
static uint64_t balance;

/* ---- Sets of lines ---- */

static int size(Set s) { return s ? 1 + size(s & (s - 1)) : 0; }
static Set lowest(Set s) { return s & -s; }
static Set mirror_of[2][1 << 16]; /* For lines 0 to 15, and 16 to 31. */
static Set mirror(Set s) { return mirror_of[0][s & 0xffff] | mirror_of[1][s >> 16]; }
static int fold(Set s) { return (s | s >> 15) & 0xffff; } /* Packs a set of even lines into 16 bits. */

/* ---- Weights ---- */

static uint64_t order_of[1 << 16]; /* The order_key of each set s of odd lines, at fold(s >> 1). */

/* The five rules of the order, as the digits of one number: the smaller comes first. */
static uint64_t order_key(Set s) {
    Set last = s & (Set)1 << (n - 1), partner = mirror(s ^ last) >> 1 | last;
    uint64_t spread = 0;
    for (int i = 0; i < n; i++) if (s >> i & 1) spread += (2 * i + 2 - n) * (2 * i + 2 - n);
    return (uint64_t)(16 - size(s)) << 50 | (uint64_t)(last != 0) << 49 | (0xffff - spread) << 33
           | (s < partner ? s : partner) << 1 | (s > partner);
}

/* Negative if a comes before b, as the rows or the columns of two splits, and 0 if they are equal. */
static int compare(Set a, Set b) {
    if ((a & odd) == (b & odd)) a = mirror(a), b = mirror(b);
    uint64_t x = order_of[fold(a >> 1 & even)], y = order_of[fold(b >> 1 & even)];
    return (x > y) - (x < y);
}

static int weight_for_even_n(Set rows, Set columns) {
    Set r = rows, c = columns;
    int unchanged = 0;
    for (int move = 0; move < 8; move++) { /* The two moves in turn go through all eight symmetries. */
        Set old_r = r;
        if (move % 2) r = c, c = old_r;
        else r = mirror(all ^ r), c = all ^ c;
        int order = c != columns ? compare(c, columns) : compare(r, rows);
        if (order < 0) return 0;
        unchanged += order == 0;
    }
    return 8 / unchanged;
}

static int has_member(const Star *star, Set s) {
    for (int i = 0; i < star->size; i++) if (star->member[i] == s) return 1;
    return 0;
}

static int weight_for_odd_n(Set pivot, Set black_member, const Star *black) {
    return (mirror(pivot) == pivot ? 1 : 2) * (mirror(black_member) == black_member ? 1 : 2)
           * (has_member(black, odd ^ pivot) ? 1 : 2);
}

/* ---- Tilts, modulo 2^64 ---- */

static uint64_t h(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (x ^ x >> 31) >> 34;
}

static uint64_t tilt(Set s) {
    if (!s) return 0;
    Set p = s, q = mirror(s);
    int a = 0, b = 0;
    for (; !(p & 1); p >>= 1) a++;
    for (; !(q & 1); q >>= 1) b++;
    if (n % 2) a /= 2, b /= 2;
    return a > b ? h(p) - h(q) : a < b ? h(q) - h(p) : 0;
}

/* ---- Backtracking on one colour ---- */

typedef struct { Set columns, sums, differences; } Free; /* The columns and diagonals that have no queen. */
typedef uint64_t Table[MAX_CHOICES][MAX_MEMBERS];        /* By the even columns left free, then by member. */

static int choice_of[1 << 16], choices[17]; /* The sets of even lines are numbered, each size from 0. */
static Set squares[MAX_N];                  /* The columns of each row's squares of the colour. */
static int members, own_rows[MAX_MEMBERS][MAX_N + 1];
static uint64_t (*table)[MAX_MEMBERS];

static Set safe_columns(Free f, int row) {
    return squares[row] & f.columns & f.sums >> row & f.differences >> (MAX_N - row);
}

static Free with_queen(Free f, int row, Set column) {
    return (Free){f.columns ^ column, f.sums ^ column << row, f.differences ^ column << (MAX_N - row)};
}

/* Each puts queens in a list of rows, in every way. place_shared goes on with each member's own rows. */
static inline void place_own(const int *row, Free f, int member) {
    if (*row == END) table[choice_of[fold(f.columns)]][member]++;
    else for (Set s = safe_columns(f, *row); s; s &= s - 1)
        place_own(row + 1, with_queen(f, *row, lowest(s)), member);
}

static void place_shared(const int *row, Free f) {
    if (*row == END) for (int member = 0; member < members; member++) place_own(own_rows[member], f, member);
    else for (Set s = safe_columns(f, *row); s; s &= s - 1)
        place_shared(row + 1, with_queen(f, *row, lowest(s)));
}

static int *list_rows(int *list, Set rows) {
    for (int row = 0; row < n; row++) if (rows >> row & 1) *list++ = row;
    *list = END;
    return list;
}

/* Counts the ways to fill `rows` and a member's rows on one colour, in `odd_columns` and any even columns.
 * The rows that the whole star shares are filled once for all its members. */
static void fill(Table out, int colour, Set rows, Set odd_columns, const Star *star) {
    Set shared = all;
    int shared_rows[MAX_N + 1];
    for (int i = 0; i < star->size; i++) shared &= star->member[i];
    for (int i = 0; i < star->size; i++) list_rows(own_rows[i], star->member[i] ^ shared);
    for (int row = 0; row < n; row++) squares[row] = (row + colour) % 2 ? odd : even;
    list_rows(list_rows(shared_rows, rows), shared);
    table = memset(out, 0, choices[size(star->member[0])] * sizeof out[0]);
    members = star->size;
    place_shared(shared_rows, (Free){odd_columns | even, ~(Set)0, ~(Set)0});
}

/* ---- A block's share of the count and the balance ---- */

static void add_block(Set pivot, const Star *white, const Star *black) {
    static Table whites[MAX_MEMBERS], blacks[MAX_MEMBERS]; /* One for each member of the other star. */
    for (int j = 0; j < black->size; j++) fill(whites[j], WHITE, odd ^ black->member[j], pivot, white);
    for (int i = 0; i < white->size; i++) fill(blacks[i], BLACK, even ^ white->member[i], odd ^ pivot, black);
    Set e = 0; /* The even columns of C. */
    do {
        if (size(e) != size(white->member[0])) continue;
        for (int i = 0; i < white->size; i++) for (int j = 0; j < black->size; j++) {
            Set r = white->member[i] | (odd ^ black->member[j]), c = e | pivot;
            uint64_t w = whites[j][choice_of[fold(even ^ e)]][i], b = blacks[i][choice_of[fold(e)]][j];
            if (!w && !b) continue;
            int weight = n % 2 ? weight_for_odd_n(pivot, black->member[j], black) : weight_for_even_n(r, c);
            count += (unsigned __int128)weight * w * b;
            balance += weight * (w * (tilt(r) + tilt(c)) + b * (tilt(all ^ r) + tilt(all ^ c)));
        }
    } while ((e = (e - even) & even)); /* The next subset of the even lines. */
}

static void make_tables(void) {
    all = ((Set)1 << n) - 1, even = all & 0x55555555, odd = all ^ even;
    for (int i = 0; i < n; i++)
        for (int s = 0; s < 1 << 16; s++) mirror_of[i / 16][s] |= (Set)(s >> i % 16 & 1) << (n - 1 - i);
    for (Set s = even;; s = (s - 1) & even) {
        choice_of[fold(s)] = choices[size(s)]++;
        if (n % 2 == 0) order_of[fold(s)] = order_key(s << 1);
        if (!s) break;
    }
}

/* ---- Reading the listing ---- */

static const char BLANKS[] = " \t\r\n";
static long line_number;
static char *word; /* The word that is to be read next, or NULL at the end of the line. */

static void require(int holds, const char *rule) {
    if (holds) return;
    fprintf(stderr, "check-job: line %ld: %s\n", line_number, rule);
    exit(1);
}

static int take(const char *expected) {
    if (!word || strcmp(word, expected)) return 0;
    word = strtok(NULL, BLANKS);
    return 1;
}

static Set take_number(int base, const char *rule) {
    require(word && !word[strspn(word, base == 10 ? "0123456789" : "0123456789abcdefABCDEF")], rule);
    Set number = strtoull(word, NULL, base);
    word = strtok(NULL, BLANKS);
    return number;
}

static Star take_star(const char *colour, Set lines, int member_size) {
    Star star = {0};
    require(take(colour), "a block is `pivot SET white SET... black SET...`");
    do {
        Set s = take_number(16, "expected a star's member, in hexadecimal");
        require(!(s & ~lines), "white members are even rows of the board, and black members are odd rows");
        require(size(s) == member_size, "a member's size does not suit the pivot's");
        require(star.size < MAX_MEMBERS && !has_member(&star, s), "a star has at most 16 distinct members");
        star.member[star.size++] = s;
    } while (word && strcmp(word, "black"));
    return star;
}

static void print_decimal(unsigned __int128 x) {
    if (x >= 10) print_decimal(x / 10);
    putchar('0' + (int)(x % 10));
}

int main(void) {
    char line[1024];
    while (line_number++, fgets(line, sizeof line, stdin)) {
        require(strchr(line, '\n') || feof(stdin), "the line is too long, or not plain ASCII");
        word = strtok(line, BLANKS);
        if (!word || *word == '#') continue;
        if (!n) {
            require(take("n"), "expected `n N` in plain ASCII, as `nqueens explain` prints it");
            Set number = take_number(10, "expected n, in decimal");
            require(1 <= number && number <= MAX_N && !word, "n must be one number from 1 to 32");
            n = (int)number;
            make_tables();
            continue;
        }
        require(take("pivot"), "a block is `pivot SET white SET... black SET...`");
        Set pivot = take_number(16, "expected the pivot, in hexadecimal");
        require(!(pivot & ~odd), "a pivot is a set of odd columns of the board");
        Star white = take_star("white", even, size(pivot) + n % 2);
        Star black = take_star("black", odd, size(odd ^ pivot));
        require(!word, "a block has only one black star");
        add_block(pivot, &white, &black);
    }
    require(n && !ferror(stdin), "the listing is empty, or cannot be read");
    printf("count ");
    print_decimal(count);
    printf(" balance b%016" PRIx64 "\n", balance);
    return 0;
}
