use std::collections::BTreeMap;

use rand::prelude::*;

use super::*;
use crate::board::bits;

/// A set of lines as its even half and its odd half.
fn halves(set: u32) -> [Half; 2] {
    [EVEN, ODD].map(|parity| {
        bits(set)
            .filter(|line| line % 2 == parity)
            .map(|line| 1 << (line / 2))
            .sum()
    })
}

fn upside_down(lines: Lines, split: Split) -> Split {
    let rows = interleaved(split.rows).reverse_bits() >> (32 - lines.n);
    let image = Split {
        rows: halves(rows),
        ..split
    };
    // For even n, the mirror swaps the colours.
    if lines.n % 2 == 1 {
        image
    } else {
        lines.complement(image)
    }
}

fn random_set(width: usize, size: usize, random: &mut StdRng) -> Half {
    (0..width)
        .choose_multiple(random, size)
        .iter()
        .map(|i| 1 << i)
        .sum()
}

/// The distinct images of a split, found by turning and mirroring the board's lines.
fn images(lines: Lines, split: Split) -> Vec<Split> {
    let mut images = vec![split];
    for _ in 0..4 {
        let Split { rows, columns } = images[images.len() - 1];
        let transposed = Split {
            rows: columns,
            columns: rows,
        };
        images.extend([transposed, upside_down(lines, transposed)]);
    }
    images.sort_unstable();
    images.dedup();
    images
}

/// The weight with which the blocks of `of_pivot` count a split.
fn weight_in(prefixes: &Prefixes, of_pivot: &PivotBlocks, white: Split) -> u32 {
    let rows = [white.rows[EVEN], prefixes.lines.all(ODD) ^ white.rows[ODD]];
    let stars = [
        &of_pivot.covers[WHITE][..],
        &of_pivot.covers[BLACK][of_pivot.first_black..],
    ];
    let [white_stars, black_stars] = [WHITE, BLACK].map(|colour| {
        stars[colour]
            .iter()
            .filter(|star| star.members.contains(&rows[colour]))
            .count()
    });
    (white_stars * black_stars) as u32 * u32::from(prefixes.symmetry.weight(white))
}

/// The weight with which the whole plan counts a split.
fn total_weight(prefixes: &Prefixes, white: Split) -> u32 {
    let lines = prefixes.lines;
    let set = white.columns[ODD];
    let mut weight = 0;
    for pivot in &prefixes.pivots {
        if pivot.set == set || lines.n.is_multiple_of(2) && partner(lines, pivot.set) == set {
            weight += weight_in(prefixes, &prefixes.all_blocks(pivot), white);
        }
    }
    weight
}

#[test]
fn the_weights_of_a_splits_images_add_up_to_their_number() {
    let mut random = StdRng::seed_from_u64(1);
    for n in 4..=32 {
        let prefixes = Prefixes::new(n);
        let lines = prefixes.lines;
        for _ in 0..if n <= 24 { 100 } else { 10 } {
            let class = prefixes.classes.choose(&mut random).unwrap().size;
            let mut halves = [EVEN, ODD, EVEN, ODD].map(|parity| {
                let size = class + (1 - parity) * (n % 2);
                random_set(lines.width(parity), size, &mut random)
            });
            // Ties are too rare to meet by chance.
            for _ in 0..random.random_range(0..4) {
                let from = random.random_range(0..4);
                let to = random.random_range(0..4);
                let width = lines.width(from % 2);
                let copies = [
                    halves[from],
                    reversed(halves[from], width),
                    partner(lines, halves[from]),
                    lines.all(from % 2) ^ halves[from],
                ];
                let copy = *copies.choose(&mut random).unwrap();
                if copy.count_ones() == halves[to].count_ones() && copy <= lines.all(to % 2) {
                    halves[to] = copy;
                }
            }
            let images = images(
                lines,
                Split {
                    rows: [halves[0], halves[1]],
                    columns: [halves[2], halves[3]],
                },
            );
            let weights: u32 = images
                .iter()
                .map(|&image| total_weight(&prefixes, image))
                .sum();
            assert_eq!(weights as usize, images.len(), "n = {n}, {images:x?}");
        }
    }
}

#[test]
fn a_cover_holds_each_set_once_and_each_member_is_its_stem_and_two_rows() {
    for n in 1..=32 {
        let lines = Lines { n };
        for class in Prefixes::new(n)
            .classes
            .iter()
            .step_by(if n <= 24 { 1 } else { 4 })
        {
            let family = class.family(lines, WHITE);
            let mut members = vec![];
            for star in family.cover(|set| set) {
                assert!((1..=MAX_MEMBERS).contains(&star.members.len()));
                for member in star.members {
                    assert_eq!(member & star.stem, star.stem);
                    assert_eq!(
                        (member ^ star.stem).count_ones(),
                        member.count_ones().min(2)
                    );
                    members.push(member);
                }
            }
            members.sort_unstable();
            assert_eq!(members, family.sets, "n = {n}");
        }
    }
}

#[test]
fn the_numbers_of_a_pivot_hold_each_of_its_blocks_once() {
    for n in [9, 20, 21, 24, 25] {
        let prefixes = Prefixes::new(n);
        for pivot in prefixes
            .pivots
            .iter()
            .step_by(prefixes.pivots.len().div_ceil(5))
        {
            let mut times = BTreeMap::new();
            for start in pivot.numbers.clone().step_by(17) {
                for of_pivot in prefixes.by_pivot(start..pivot.numbers.end.min(start + 17)) {
                    for block in of_pivot.blocks() {
                        let first_members = block.stars.map(|star| star.members[0]);
                        *times.entry(first_members).or_insert(0) += 1;
                    }
                }
            }
            assert_eq!(times.len() as u64, prefixes.all_blocks(pivot).positions.end);
            assert!(times.values().all(|&times| times == 1));
        }
    }
}

#[test]
fn jobs_hold_every_number_once_and_cross_no_class() {
    let mut random = StdRng::seed_from_u64(1);
    for n in 1..=32 {
        let prefixes = Prefixes::new(n);
        let len = prefixes.len();
        for slots in (1..20)
            .chain([4096, 1 << 32])
            .map(|slots| len.clamp(1, slots))
        {
            assert_eq!(
                (
                    prefixes.job_numbers(0, slots).0.start,
                    prefixes.job_numbers(slots - 1, slots).0.end
                ),
                (0, len)
            );
            let all_classes = slots >= prefixes.classes.len() as u64 && len > 0;
            for slot in (0..slots.min(20)).chain((0..200).map(|_| random.random_range(0..slots))) {
                let (numbers, class) = prefixes.job_numbers(slot, slots);
                assert!(
                    class < prefixes.balance_classes(slots) && (len == 0 || !numbers.is_empty())
                );
                assert!(
                    slot + 1 == slots
                        || prefixes.job_numbers(slot + 1, slots).0.start == numbers.end
                );
                if all_classes {
                    let class = &prefixes.classes[class as usize].numbers;
                    assert!(class.start <= numbers.start && numbers.end <= class.end);
                }
            }
        }
    }
}

fn tilt_of(n: usize, set: u32) -> i64 {
    tilt(Lines { n }, halves(set)).into()
}

#[test]
fn the_tilts_of_a_patterns_shifts_add_up_to_0_and_a_mirror_changes_none() {
    let mut random = StdRng::seed_from_u64(1);
    for n in 2..=32 {
        let step = 1 + n % 2;
        let mut tilted = 0;
        for _ in 0..200 {
            let set = random.random_range(1..=u32::MAX >> (32 - n));
            let lowest = set >> (set.trailing_zeros() as usize / step * step);
            let shifts = (0..n - lowest.ilog2() as usize)
                .step_by(step)
                .map(|by| tilt_of(n, lowest << by));
            assert_eq!(shifts.sum::<i64>(), 0, "n = {n}, {set:#x}");
            assert_eq!(
                tilt_of(n, set),
                tilt_of(n, set.reverse_bits() >> (32 - n)),
                "n = {n}, {set:#x}"
            );
            tilted += usize::from(tilt_of(n, set) != 0);
        }
        assert!(n < 10 || tilted > 50, "n = {n}");
    }
}

/// The most queens that one colour can have on odd rows, by a textbook search from `row` on.
fn most_queens(n: usize, colour: usize, row: usize, taken: [u64; 3], queens: [usize; 2]) -> usize {
    if row == n {
        // As many stand on even as on odd rows, but for white on an odd board.
        return if queens[EVEN] == queens[ODD] + (1 - colour) * (n % 2) {
            queens[ODD]
        } else {
            0
        };
    }

    let mut more = queens;
    more[row % 2] += 1;

    let mut most = most_queens(n, colour, row + 1, taken, queens);
    for column in ((row + colour) % 2..n).step_by(2) {
        let square = [1 << column, 1 << (row + column), 1 << (row + n - column)];
        if (0..3).all(|i| taken[i] & square[i] == 0) {
            let taken = [0, 1, 2].map(|i| taken[i] | square[i]);
            most = most.max(most_queens(n, colour, row + 1, taken, more));
        }
    }
    most
}

#[test]
fn no_class_that_has_room_is_skipped() {
    for n in 4..=14 {
        let lines = Lines { n };
        let [white, black] = [WHITE, BLACK].map(|colour| most_queens(n, colour, 0, [0; 3], [0; 2]));
        assert!(
            (lines.width(ODD) - black..=white).all(|class| lines.has_room(class)),
            "n = {n}"
        );
        assert!(!lines.has_room(lines.width(ODD)), "n = {n}");
    }
}
