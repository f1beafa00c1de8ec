use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::join::{Workspace, count};
use crate::plan::v1::shuffle::mix;
use crate::{Control, Counter, Kernel, MAX_JOBS, Method, Plan};

fn full(n: usize) -> Board {
    Board::full(n).unwrap()
}

/// Stored runs depend on these counts. A change to them needs a new plan version.
#[test]
fn plan_version_1_keeps_its_jobs() {
    let mut counter = Counter::new(Kernel::best()).unwrap();

    let queen = full(14).with_queen(3, 6).unwrap();
    let split = full(25).with_white_rows(0x00c5_7a78).unwrap();
    // A board, its number of prefixes, a job count, and the first jobs that are not empty.
    let cases = [
        (full(12), 70, 5, vec![(0, 4216), (1, 108), (2, 2200)]),
        (
            full(13),
            1716,
            5,
            vec![(0, 14_544), (1, 13_372), (2, 17_888)],
        ),
        (queen, 1716, 7, vec![(0, 3443), (1, 3772), (2, 3828)]),
        (full(20), 4096, 1000, vec![(0, 9_018_856), (1, 76_308_572)]),
        (
            full(25),
            78_004_500,
            MAX_JOBS,
            vec![(11, 71_390_516), (25, 982_148_028)],
        ),
        (full(26), 3_089_178, MAX_JOBS, vec![(0, 27_851_992_776)]),
        (
            full(27),
            541_574_100,
            MAX_JOBS,
            vec![(2, 300_272_220), (6, 1_853_284_204), (13, 3_381_678_084)],
        ),
        (split, 15, MAX_JOBS, vec![(0, 37_296_195), (1, 60_311_739)]),
    ];
    for (board, prefixes, jobs, expected) in cases {
        assert_eq!(Prefixes::new(&board).len(), prefixes);
        let plan = Plan::with_version(board, Method::Join, jobs, 1).unwrap();
        let counts = plan
            .jobs()
            .map(|job| counter.count(&job, &Control::default()).unwrap())
            .enumerate();
        let first: Vec<_> = counts
            .filter(|&(_, count)| count > 0)
            .take(expected.len())
            .collect();
        assert_eq!(first, expected, "n = {}", board.n());
    }
}

#[test]
fn plan_version_1_keeps_its_jobs_at_n_29() {
    let plan = Plan::with_version(Board::full(29).unwrap(), Method::Join, MAX_JOBS, 1).unwrap();
    let mut counter = Counter::new(Kernel::best()).unwrap();
    let counts = [117, 198].map(|id| {
        counter
            .count(&plan.job(id).unwrap(), &Control::default())
            .unwrap()
    });
    assert_eq!(
        (plan.len(), counts),
        (4_188_173_040, [22_992_256_052, 33_932_759_560])
    );
}

/// A hash of all that the first 2,000 split numbers give to count, in their first, middle and last parts.
fn fingerprint(prefixes: &Prefixes) -> u64 {
    let parts = [0, prefixes.parts / 2, prefixes.parts - 1];
    let mut hash = 0;
    for (number, part) in (0..2000).flat_map(|number| parts.map(|part| (number, part))) {
        let Some(chain) = prefixes.chain(number, part..part + 1) else {
            continue;
        };
        let rows = chain.splits.as_flattened().iter();
        let rows = rows.flat_map(|rows| [rows.on_even_columns, rows.on_odd_columns].map(u64::from));
        let even = chain
            .even
            .iter()
            .map(|even| u64::from(even.set) << 1 | u64::from(even.tied));
        let odd = chain.odd.iter().map(
            |&OddColumns {
                 set,
                 weights: [a, b],
             }| { u64::from(set) << 16 | u64::from(a) << 8 | u64::from(b) },
        );
        let values = [number, part]
            .into_iter()
            .chain(chain.columns.map(u64::from))
            .chain(rows)
            .chain(even)
            .chain(odd);
        hash = values.fold(hash, |hash, value| mix(hash ^ value) ^ 1);
    }
    hash
}

/// The jobs of these boards take too long to count many of them, so this pins what they hold.
#[test]
fn plan_version_1_keeps_its_chains_from_n_27_to_30() {
    for (n, splits, parts, chains) in [
        (27, 20_058_300, 27, 0x528b_35a5_d8d7_04bb),
        (28, 424_343, 54, 0x46c6_4415_69c7_0653),
        (29, 77_558_760, 54, 0xb023_01c6_117b_ac09),
        (30, 1_397_134, 101, 0xc794_f385_121f_3f22),
    ] {
        let prefixes = Prefixes::new(&Board::full(n).unwrap());
        assert_eq!(
            (prefixes.splits, prefixes.parts, fingerprint(&prefixes)),
            (splits, parts, chains),
            "n = {n}"
        );
    }
}

/// Chains are cut into parts only from n = 25. This forces parts on boards that are quick to count.
#[test]
fn the_parts_of_symmetric_chains_add_up_to_the_published_totals() {
    let mut workspace = Workspace::new(usize::MAX);
    for (n, sets_per_part, range_len, published) in [
        (12, 1, 1, 14_200),
        (13, 3, 1, 73_712),
        (14, 4, 5, 365_596),
        (15, 8, 3, 2_279_184),
        (18, SETS_PER_PART, 1, 666_090_624),
        (17, SETS_PER_PART, 3, 95_815_104),
    ] {
        let prefixes = Prefixes::with_parts(&Board::full(n).unwrap(), Some(sets_per_part));
        assert!(prefixes.parts > 1, "n = {n}");
        let counts = (0..prefixes.len()).step_by(range_len).map(|start| {
            let range = start..prefixes.len().min(start + range_len as u64);
            count(
                Kernel::best(),
                &prefixes,
                range,
                &mut workspace,
                &Control::default(),
            )
            .unwrap()
        });
        assert_eq!(counts.sum::<u128>(), published, "n = {n}");
    }
}

/// `size` even lines, and as many odd lines as a solution has with them.
fn random_lines(n: usize, size: usize, rng: &mut StdRng) -> u32 {
    let even = random_set(n.div_ceil(2), size, rng);
    let odd = random_set(n / 2, size - n % 2, rng);
    interleave([even, odd])
}

fn random_set(width: usize, size: usize, rng: &mut StdRng) -> Half {
    (0..width)
        .choose_multiple(rng, size)
        .iter()
        .map(|i| 1 << i)
        .sum()
}

/// White rows and columns that a solution could have.
fn random_split(n: usize, rng: &mut StdRng) -> [u32; 2] {
    let size = rng.random_range(n % 2..=n.div_ceil(2));
    let rows = random_lines(n, size, rng);
    // Ties and splits that are their own image are too rare to meet by chance.
    let columns = if rng.random_bool(0.3) {
        rows
    } else {
        random_lines(n, size, rng)
    };
    [rows, columns]
}

/// The distinct images of a split under the board's eight symmetries.
fn orbit(n: usize, split: [u32; 2]) -> Vec<[u32; 2]> {
    let swap_colours = if n.is_multiple_of(2) {
        u32::MAX >> (32 - n)
    } else {
        0
    };
    let mut images = vec![split];
    for _ in 0..4 {
        let [rows, columns] = images[images.len() - 1];
        let transposed = [columns, rows];
        let upside_down = [
            columns.reverse_bits() >> (32 - n) ^ swap_colours,
            rows ^ swap_colours,
        ];
        images.extend([transposed, upside_down]);
    }

    images.sort_unstable();
    images.dedup();
    images
}

/// The weight with which the plan counts a cell, found by looking for the split that represents its chain.
fn weight(n: usize, symmetry: &Symmetry, [rows, columns]: [u32; 2]) -> u32 {
    let swap_colours = u32::MAX >> (32 - n);
    let mut weight = 0;
    for swapped in [false, true]
        .into_iter()
        .filter(|&swapped| !swapped || n.is_multiple_of(2))
    {
        // After an odd number of slides a chain counts the left-right mirror image of its split.
        let (rows, columns) = if swapped {
            (
                rows ^ swap_colours,
                columns.reverse_bits() >> (32 - n) ^ swap_colours,
            )
        } else {
            (rows, columns)
        };
        for representative in symmetry.chain(rows) {
            let chain = symmetry.chain(representative);
            let slides = chain.iter().position(|&split| split == rows).unwrap();
            let chain_weight = symmetry
                .chain_weight(representative, &chain)
                .filter(|_| n % 2 == 1 || swapped == (slides % 2 == 1));
            let label = symmetry.label(representative);
            let tie = symmetry.even_columns_tie(label, half(columns, 0));
            if let (Some(chain_weight), Some(tie), Some(weights)) = (
                chain_weight,
                tie,
                symmetry.odd_columns_weights(label, half(columns, 1)),
            ) {
                weight += u32::from(chain_weight * weights[usize::from(tie)]);
            }
        }
    }
    weight
}

#[test]
fn the_weights_of_a_splits_images_add_up_to_their_number() {
    let mut rng = StdRng::seed_from_u64(1);
    for n in 2..=32 {
        let symmetry = Symmetry::new(n);
        for _ in 0..150 {
            let images = orbit(n, random_split(n, &mut rng));
            let weights: u32 = images
                .iter()
                .map(|&image| weight(n, &symmetry, image))
                .sum();
            assert_eq!(weights as usize, images.len(), "n = {n}, {images:x?}");
        }
    }
}

/// The binomial coefficient.
fn choose(n: u64, k: u64) -> u64 {
    (0..k).fold(1, |ways, i| ways * (n - i) / (i + 1))
}

#[test]
fn the_numbered_chains_stand_for_every_row_split() {
    for n in (2..=21).chain([22, 24, 26]) {
        let symmetry = Symmetry::new(n);
        let prefixes = Prefixes::new(&Board::full(n).unwrap());
        let mut splits: HashMap<u32, u64> = HashMap::new();
        for representative in prefixes
            .by_chain(0..prefixes.len())
            .filter_map(|(number, _)| prefixes.white_rows(number))
        {
            let chain = symmetry.chain(representative);
            if let Some(weight) = symmetry.chain_weight(representative, &chain) {
                assert_eq!(
                    splits.insert(representative, u64::from(weight) * chain.len() as u64),
                    None
                );
            }
        }
        assert_eq!(
            splits.values().sum::<u64>(),
            choose(n as u64, n as u64 / 2),
            "n = {n}"
        );
    }
}
