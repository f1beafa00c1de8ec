//! Which row splits of the full board are counted, and with what weight.
//!
//! A colour's table does not change when its rows move up together. Take the top row of a split
//! and put it back at the bottom: one colour has changed, and the other has only moved. Repeating
//! that *slide* gives a *chain* of splits, in which each needs one new table instead of two.
//!
//! ```text
//!   W b b W W b      W: a row whose queen is white
//!     b b W W b W    black has only moved
//!       b W W b W b  white has only moved
//! ```
//!
//! For odd n a slide by one row would leave the wrong number of queens on each colour. There it
//! takes two rows, and the chain ends where those differ in colour.
//!
//! The eight symmetries are used in three steps:
//!
//! 1. The mirrors that change a split's rows map chains to chains. One is counted for them all.
//! 2. Transposing swaps rows and columns. Each has a *label* that no slide or mirror changes. A
//!    cell counts twice if the rows' label is the lower, once on a tie, and otherwise not at all.
//! 3. For odd n, the left-right mirror keeps the rows. Of a set of odd columns and its mirror
//!    image, the lower counts for both.

use super::lines::{Half, half};

/// The labels and weights of a full board.
#[derive(Debug)]
pub(super) struct Symmetry {
    n: u32,
    /// By half: the least mask that rotating and reversing it gives. For even n, where a mirror
    /// swaps the colours, complements are among those, and masks with more lines come first.
    labels: Vec<Half>,
}

fn all(width: u32) -> u32 {
    ((1u64 << width) - 1) as u32
}

fn reverse(set: u32, width: u32) -> u32 {
    (u64::from(set).reverse_bits() >> 32 >> (32 - width)) as u32
}

fn rotate(set: u32, by: u32, width: u32) -> u32 {
    ((u64::from(set) << width | u64::from(set)) >> by) as u32 & all(width)
}

/// Whether a split can slide: its top `step` rows must have one colour.
fn can_slide(white_rows: u32, step: u32) -> bool {
    white_rows & all(step) == 0 || !white_rows & all(step) == 0
}

/// Orders the splits. The least of a chain's splits and their images represents the chain.
fn sort_key(white_rows: u32) -> (u32, Half, Half) {
    (
        white_rows.count_zeros(),
        half(white_rows, 0),
        half(white_rows, 1),
    )
}

impl Symmetry {
    pub(super) fn new(n: usize) -> Self {
        let n = n as u32;
        let width = n.div_ceil(2);
        let flip = if n.is_multiple_of(2) { all(width) } else { 0 };
        let mut labels = vec![None; 1 << width];
        for set in (0..=all(width)).filter(|set| flip == 0 || 2 * set.count_ones() >= width) {
            if labels[set as usize].is_none() {
                for turned in (0..width).map(|by| rotate(set, by, width)) {
                    for image in [turned, reverse(turned, width)] {
                        labels[image as usize] = Some(set as Half);
                        labels[(image ^ flip) as usize] = Some(set as Half);
                    }
                }
            }
        }

        Self {
            n,
            labels: labels.into_iter().flatten().collect(),
        }
    }

    pub(super) fn half_label(&self, half: Half) -> Half {
        self.labels[usize::from(half)]
    }

    /// The label of a set of white rows.
    pub(super) fn label(&self, lines: u32) -> Half {
        let [even, odd] = [0, 1].map(|parity| self.half_label(half(lines, parity)));
        if self.n.is_multiple_of(2) {
            even.min(odd)
        } else {
            even
        }
    }

    /// The splits in the chain of `white_rows`, in the order of their slides.
    pub(super) fn chain(&self, white_rows: u32) -> Vec<u32> {
        let n = self.n;
        let step = if n.is_multiple_of(2) || n == 1 { 1 } else { 2 };

        // Slide backwards to the start of the chain, or once around if the chain is a cycle.
        let mut first = white_rows;
        loop {
            let before = rotate(first, n - step, n);
            if !can_slide(before, step) {
                break;
            }
            first = before;
            if first == white_rows {
                break;
            }
        }

        let mut chain = vec![first];
        let mut rows = first;
        while can_slide(rows, step) {
            rows = rotate(rows, step, n);
            if rows == first {
                break;
            }
            chain.push(rows);
        }
        chain
    }

    /// How many chains `chain` stands for, or `None` if `white_rows` is not the split that represents
    /// them.
    pub(super) fn chain_weight(&self, white_rows: u32, chain: &[u32]) -> Option<u8> {
        let is_least = chain
            .iter()
            .flat_map(|&rows| self.mirror_images(rows))
            .all(|image| sort_key(white_rows) <= sort_key(image));
        if !is_least {
            return None;
        }

        let images = self.mirror_images(white_rows).count();
        let in_chain = self
            .mirror_images(white_rows)
            .filter(|image| chain.contains(image))
            .count();
        Some((images / in_chain) as u8)
    }

    /// A split and its images under the mirrors, with repeats. For even n, mirrors also swap the colours.
    fn mirror_images(&self, rows: u32) -> impl Iterator<Item = u32> {
        let reversed = reverse(rows, self.n);
        let images = [rows, reversed, rows ^ all(self.n), reversed ^ all(self.n)];
        let count = if self.n.is_multiple_of(2) { 4 } else { 2 };
        images.into_iter().take(count)
    }

    /// Whether the label of a set of even columns equals the rows' `label`. `None` if it is lower, so
    /// that the set is not counted.
    pub(super) fn even_columns_tie(&self, label: Half, columns: Half) -> Option<bool> {
        let own = self.half_label(columns);
        (own >= label).then_some(own == label)
    }

    /// The two weights of a set of odd columns: beside even columns that do not tie, and beside those
    /// that do. `None` if the set is not counted.
    pub(super) fn odd_columns_weights(&self, label: Half, columns: Half) -> Option<[u8; 2]> {
        if self.n.is_multiple_of(2) {
            return self
                .even_columns_tie(label, columns)
                .map(|tie| [if tie { 1 } else { 2 }, 1]);
        }
        let mirrored = reverse(columns.into(), self.n / 2) as Half;
        (columns <= mirrored).then_some(if columns == mirrored { [2, 1] } else { [4, 2] })
    }
}
