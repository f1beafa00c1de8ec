//! A fault for the tests to plant.

use super::simd::{LANES, Lanes};

/// A bit that flips once.
#[derive(Clone, Copy)]
pub(super) struct Flip {
    /// How many calls of [`Flip::when_due`] to skip first.
    pub(super) after: usize,
    /// A random number that selects the bit.
    pub(super) choice: usize,
}

impl Flip {
    /// Counts the fault down. When it is due, calls `flip` with its `choice` and clears it.
    pub(super) fn when_due(fault: &mut Option<Self>, flip: impl FnOnce(usize)) {
        match fault {
            Some(Self { after: 0, choice }) => {
                flip(*choice);
                *fault = None;
            }
            Some(Self { after, .. }) => *after -= 1,
            None => {}
        }
    }

    pub(super) fn in_table(fault: &mut Option<Self>, table: &mut [Lanes]) {
        let cells = table.len() * LANES;
        Self::when_due(fault, |choice| {
            table[choice / 32 % cells / LANES].0[choice / 32 % LANES] ^= 1 << (choice % 32)
        });
    }
}
