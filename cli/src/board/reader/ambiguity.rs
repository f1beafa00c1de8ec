//! Detects a board file that probably means something other than its usual reading.
//!
//! If the usual reading is implausible, such as queens that attack each other, and another legend gives a plausible
//! one, the user is asked to choose. Columns from 1 are accepted with a warning. If no reading is plausible, the
//! usual one is kept, so queens that really attack still count 0.

use nqueens_search::Square;

use super::Position;
use super::legend::{Legend, Mark, Numbering};

/// What else a mark may mean, the option that says so, and the option that confirms the usual meaning.
const OTHER_MEANINGS: [(char, Mark, &str, &str); 4] = [
    ('x', Mark::Queen, "--queen-mark x", "--blocked-mark x"),
    ('x', Mark::Empty, "--empty-mark x", "--blocked-mark x"),
    ('1', Mark::Blocked, "--blocked-mark 1", "--queen-mark 1"),
    ('0', Mark::Blocked, "--blocked-mark 0", "--queen-mark 1"),
];

/// Chooses the reading of a file, or fails if it is ambiguous. `parse` reads the file under a given legend.
pub fn choose(
    legend: Legend,
    parse: impl Fn(Legend) -> Result<Position, String>,
) -> Result<Position, String> {
    let usual = parse(legend);
    if let Ok(position) = &usual {
        let Some(flaw) = flaw(position) else {
            return usual;
        };
        let mut options = Vec::new();
        for (symbol, mark, option, usual_option) in OTHER_MEANINGS {
            // A board that has a mark for something does not use a second one for it.
            let is_possible = legend.named(symbol).is_none() && !has_any(position, mark);
            if is_possible && plausible(parse(legend.with(symbol, mark))).is_some() {
                options.retain(|&earlier| earlier != usual_option);
                options.extend([option, usual_option]);
            }
        }
        if !options.is_empty() {
            let options = options.join(", or ");
            return Err(format!(
                "its marks are ambiguous, since with their usual meaning {flaw}: give {options}"
            ));
        }
    }

    let from_one = plausible(parse(Legend {
        numbering: Numbering::FromOne,
        ..legend
    }));
    let Some(size_first) = plausible(parse(Legend {
        numbering: Numbering::SizeFirst,
        ..legend
    })) else {
        return from_one.map_or(usual, Ok);
    };
    let otherwise =
        from_one.map(|position| format!(", or `{}` if it is not", as_arguments(&position)));
    Err(format!(
        "the list is ambiguous, since it is no solution with columns from 0. In place of the file, \
         give `{}` if its first number is the size{}",
        as_arguments(&size_first),
        otherwise.unwrap_or_default()
    ))
}

fn plausible(reading: Result<Position, String>) -> Option<Position> {
    reading.ok().filter(|position| flaw(position).is_none())
}

/// Why nobody is likely to have meant this position, if so.
fn flaw(position: &Position) -> Option<&'static str> {
    let Position {
        n, queens, blocked, ..
    } = position;
    if Square::attacking_pair(queens).is_some() {
        Some("its queens attack each other")
    } else if (0..*n).any(|row| blocked.iter().filter(|square| square.row == row).count() == *n) {
        Some("a whole row is blocked")
    } else if queens.is_empty() && blocked.len() == *n && Square::attacking_pair(blocked).is_none()
    {
        Some("it has no queen and its blocked squares are a solution")
    } else {
        None
    }
}

fn has_any(position: &Position, mark: Mark) -> bool {
    match mark {
        Mark::Queen => !position.queens.is_empty(),
        Mark::Blocked => !position.blocked.is_empty(),
        Mark::Empty => position.queens.len() + position.blocked.len() < position.n * position.n,
    }
}

fn as_arguments(position: &Position) -> String {
    let queens: String = position
        .queens
        .iter()
        .map(|queen| format!(" --queen {queen}"))
        .collect();
    format!("{}{queens}", position.n)
}
