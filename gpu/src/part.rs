//! Cuts the filling of a set of tables into parts whose lists fit the device's buffers.

use std::ops::Range;

use crate::tables::{LANES, TableSet, bits};

/// Some of a set's tables, and some placements of their fixed quarters. A table is a sum over those
/// placements, so its parts can be added to it in any order.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) tables: Range<usize>,
    /// For each fixed row, most central first: the odd columns to try. Bit `i` is the set's `i`-th odd column.
    pub(crate) choices: Vec<u32>,
    /// How many times a full set of 16 tables is halved to give a part of this size.
    pub(crate) halvings: u32,
}

impl Part {
    /// The part that fills every table of the set completely.
    pub(crate) fn whole(set: &TableSet) -> Self {
        let rows = set.odd_columns.count_ones();
        let halvings = (LANES / set.tables).ilog2();
        Self {
            tables: 0..set.tables,
            choices: vec![(1 << rows) - 1; rows as usize],
            halvings,
        }
    }

    /// Splits the part in two, or returns `None` if it is a single placement of a single table.
    ///
    /// The tables are split before the placements. That keeps the lists long, and long lists count faster.
    pub(crate) fn halves(&self) -> Option<[Self; 2]> {
        let mut first = Self {
            halvings: self.halvings + 1,
            ..self.clone()
        };
        let mut second = first.clone();
        if self.tables.len() > 1 {
            first.tables.end = self.tables.start.midpoint(self.tables.end);
            second.tables.start = first.tables.end;
        } else {
            let row = self
                .choices
                .iter()
                .position(|columns| columns.count_ones() > 1)?;
            first.choices[row] = bits(self.choices[row])
                .step_by(2)
                .map(|column| 1 << column)
                .sum();
            second.choices[row] ^= first.choices[row];
        }
        Some([first, second])
    }
}
