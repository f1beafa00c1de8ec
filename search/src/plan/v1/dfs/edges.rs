//! The symmetry rule. A solution's *label* is where its four edge queens stand.
//!
//! The eight symmetries permute the labels, and labels that are images of each other have equally
//! many solutions. So only the least image is searched, with the number of images as its weight.

use crate::{Board, Square};

/// The columns of the top and bottom queens, then the rows of the left and right queens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edges([u8; 4]);

impl Edges {
    /// The labels that are searched, in order, each with its weight.
    pub(super) fn searched(n: usize) -> impl Iterator<Item = (Self, u8)> {
        let last = n as u8 - 1;
        // In a least label, no queen is nearer to a corner than the top one is to the left corner.
        let candidates = (0..=last / 2).flat_map(move |top| Self::with_top(top, last));
        candidates
            .filter(move |edges| Square::attacking_pair(&edges.queens(n)).is_none())
            .map(move |edges| (edges, edges.weight(n)))
            .filter(|&(_, weight)| weight > 0)
    }

    /// The labels with this top queen whose other queens are no nearer to a corner, in order.
    fn with_top(top: u8, last: u8) -> Vec<Self> {
        let span = top..=last - top;
        let mut labels = Vec::new();
        for bottom in span.clone() {
            for left in span.clone() {
                for right in span.clone() {
                    labels.push(Self([top, bottom, left, right]));
                }
            }
        }
        labels
    }

    /// Whether one queen stands on two edges, which leaves one more to place.
    pub(super) fn has_corner(self) -> bool {
        self.0[0] == 0
    }

    /// The board with these queens on it.
    pub(super) fn on(self, mut board: Board) -> Board {
        for queen in self.queens(board.n()) {
            board = board.placing(queen.row, queen.column);
        }
        board
    }

    fn queens(self, n: usize) -> [Square; 4] {
        let [top, bottom, left, right] = self.0.map(usize::from);
        [(0, top), (n - 1, bottom), (left, 0), (right, n - 1)]
            .map(|(row, column)| Square { row, column })
    }

    /// The number of distinct images if this is the least of them, and else 0.
    fn weight(self, n: usize) -> u8 {
        let images = self.images(n);
        let unchanged = images.iter().filter(|&&image| image == self).count() as u8;
        if images.iter().any(|&image| image < self) {
            0
        } else {
            8 / unchanged
        }
    }

    /// The label under each of the eight symmetries.
    fn images(self, n: usize) -> [Self; 8] {
        let [t, b, l, r] = self.0;
        let [far_t, far_b, far_l, far_r] = self.0.map(|place| n as u8 - 1 - place);
        [
            [t, b, l, r],
            [far_t, far_b, r, l],
            [b, t, far_l, far_r],
            [far_b, far_t, far_r, far_l],
            [l, r, t, b],
            [far_l, far_r, b, t],
            [r, l, far_t, far_b],
            [far_r, far_l, far_b, far_t],
        ]
        .map(Self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use rand::prelude::*;

    use super::*;

    /// The label of each image, found by turning and mirroring the queens themselves.
    fn orbit(edges: Edges, n: usize) -> BTreeSet<Edges> {
        let mut queens = edges
            .queens(n)
            .map(|queen| (queen.row as u8, queen.column as u8));
        let last = n as u8 - 1;
        let mut orbit = BTreeSet::new();
        for step in 0..8 {
            queens = queens.map(|(row, column)| {
                if step == 4 {
                    (column, row)
                } else {
                    (column, last - row)
                }
            });
            let [top, bottom] =
                [0, last].map(|row| queens.iter().find(|queen| queen.0 == row).unwrap().1);
            let [left, right] =
                [0, last].map(|column| queens.iter().find(|queen| queen.1 == column).unwrap().0);
            orbit.insert(Edges([top, bottom, left, right]));
        }
        orbit
    }

    #[test]
    fn the_weights_of_a_labels_images_add_up_to_their_number() {
        let mut random = StdRng::seed_from_u64(1);
        let mut sizes = BTreeSet::new();
        for n in [16, 27, 28, 29, 30, 31, 32] {
            let weights: BTreeMap<Edges, u8> = Edges::searched(n).collect();
            for _ in 0..5000 {
                // Queens that are equally far from a corner are the hard case, so make them common.
                let tie = random.random_range(0..n as u8);
                let last = n as u8 - 1;
                let edges = Edges([(); 4].map(|()| {
                    let choices = [tie, last - tie, random.random_range(0..=last)];
                    choices[random.random_range(0..3)]
                }));
                if Square::attacking_pair(&edges.queens(n)).is_none() {
                    let orbit = orbit(edges, n);
                    let sum: u8 = orbit.iter().filter_map(|image| weights.get(image)).sum();
                    assert_eq!(usize::from(sum), orbit.len(), "n = {n}, {edges:?}");
                    sizes.insert(sum);
                }
            }
        }
        assert_eq!(sizes, BTreeSet::from([2, 4, 8]));
    }
}
