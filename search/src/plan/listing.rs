//! Every block of a `stars` plan, as the text that `docs/stars.md` defines.
//!
//! The jobs come in the order of their pivots, so that each cover is made and written once. A job's
//! blocks are found by the same steps as when it is counted, or a check of the text would prove nothing.

use std::fmt::{self, Display, Formatter, Write};
use std::sync::Arc;

use super::Plan;
use super::v1::shuffle::unshuffle;
use super::v1::stars::{BLACK, Half, ODD, PivotBlocks, Prefixes, WHITE, interleaved};

impl Plan {
    /// The [blocks](Job::blocks) of all jobs, as the text that `nqueens explain --job all` prints. It is
    /// made as it is written, and runs to gigabytes from n = 30. Only `stars` has one.
    pub fn listing(&self) -> Option<impl Display> {
        Some(Listing {
            plan: self,
            prefixes: self.prefixes.stars()?,
        })
    }
}

struct Listing<'a> {
    plan: &'a Plan,
    prefixes: &'a Prefixes,
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let jobs = self.plan.len();
        writeln!(out, "n {}", self.plan.board().n())?;
        writeln!(out, "jobs {jobs}")?;
        let mut last: Option<PivotBlocks> = None;
        for slot in 0..jobs {
            let id = unshuffle(slot, jobs);
            let numbers = self
                .plan
                .job(id)
                .expect("the shuffle stays below the job count")
                .range;
            if numbers.is_empty() {
                writeln!(out, "job {id}")?;
            }
            for of_pivot in self.prefixes.by_pivot_reusing(numbers, last.clone()) {
                // Buffer the text: it has hundreds of millions of numbers, too many to write singly.
                let mut text = String::new();
                write_pivot(&mut text, &of_pivot, last.as_ref())?;
                write_job(&mut text, id, &of_pivot)?;
                out.write_str(&text)?;
                last = Some(of_pivot);
            }
        }
        Ok(())
    }
}

/// Writes the covers and the pivots, unless they are the same as in `last`.
fn write_pivot(
    text: &mut String,
    of_pivot: &PivotBlocks,
    last: Option<&PivotBlocks>,
) -> fmt::Result {
    for (colour, name) in [(WHITE, "white"), (BLACK, "black")] {
        let cover = &of_pivot.covers[colour];
        if last.is_some_and(|last| Arc::ptr_eq(&last.covers[colour], cover)) {
            continue;
        }
        text.push_str(name);
        for star in cover.iter() {
            write_sets(text, &star.members, colour, ',')?;
        }
        text.push('\n');
    }

    if last.is_none_or(|last| last.pivots != of_pivot.pivots) {
        text.push_str("pivot");
        write_sets(text, &of_pivot.pivots, ODD, ' ')?;
        text.push('\n');
    }
    Ok(())
}

fn write_sets(text: &mut String, sets: &[Half], parity: usize, separator: char) -> fmt::Result {
    for (index, &set) in sets.iter().enumerate() {
        text.push(if index == 0 { ' ' } else { separator });
        write!(text, "{:x}", interleaved([set, 0]) << parity)?;
    }
    Ok(())
}

fn write_job(text: &mut String, id: u64, of_pivot: &PivotBlocks) -> fmt::Result {
    write!(text, "job {id}")?;
    for [white, black] in of_pivot.star_indices() {
        write!(text, " {white},{black}")?;
    }
    writeln!(text)
}
