//! The checks of a finished total, and what each outcome proves.

use nqueens_search::{Board, Symmetric};
use serde::{Deserialize, Serialize};

use crate::belief::Summary;
use crate::model::Count;

/// A check of a run's total.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    /// The check's name, such as [`BALANCE`].
    pub name: String,
    /// The check's result.
    pub outcome: CheckOutcome,
    /// The outcome as a sentence, for a reader who does not know the method.
    pub summary: String,
    /// The numbers behind the outcome.
    pub detail: String,
    /// What the outcome proves, and what it does not.
    pub proves: String,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CheckOutcome {
    /// The check has not finished yet.
    #[default]
    Pending,
    /// The check holds.
    Passed,
    /// The check does not hold, so the total is wrong.
    Failed,
    /// The total differs from a value that nobody has confirmed, which is no failure.
    Differs,
    /// The check does not apply.
    Skipped,
}

/// Q(1) to Q(27) are OEIS A000170. ColorSplit and pnqueens agree on Q(28). Q(29) is from pnqueens alone.
const PUBLISHED: [u128; 29] = [
    1,
    0,
    0,
    2,
    10,
    4,
    40,
    92,
    352,
    724,
    2_680,
    14_200,
    73_712,
    365_596,
    2_279_184,
    14_772_512,
    95_815_104,
    666_090_624,
    4_968_057_848,
    39_029_188_884,
    314_666_222_712,
    2_691_008_701_644,
    24_233_937_684_440,
    227_514_171_973_736,
    2_207_893_435_808_352,
    22_317_699_616_364_044,
    234_907_967_154_122_528,
    2_564_269_152_506_723_832,
    28_898_919_943_828_158_328,
];
const LARGEST_CONFIRMED_N: usize = 28;

/// The solutions that a half and a quarter turn leave unchanged, OEIS A032522 and A033148, for the n at
/// which counting them takes long.
const PUBLISHED_SYMMETRIC: [Symmetric; 7] = [
    Symmetric {
        n: 26,
        half_turn: 115_718_268,
        quarter_turn: 0,
    },
    Symmetric {
        n: 27,
        half_turn: 320_403_024,
        quarter_turn: 0,
    },
    Symmetric {
        n: 28,
        half_turn: 1_250_901_440,
        quarter_turn: 32_896,
    },
    Symmetric {
        n: 29,
        half_turn: 3_600_075_088,
        quarter_turn: 43_776,
    },
    Symmetric {
        n: 30,
        half_turn: 14_589_438_024,
        quarter_turn: 0,
    },
    Symmetric {
        n: 31,
        half_turn: 43_266_334_696,
        quarter_turn: 0,
    },
    Symmetric {
        n: 32,
        half_turn: 181_254_386_312,
        quarter_turn: 406_784,
    },
];

/// The published counts of symmetric solutions, for the boards on which counting them takes long.
pub fn published_symmetric(n: usize) -> Option<Symmetric> {
    PUBLISHED_SYMMETRIC.into_iter().find(|counts| counts.n == n)
}

/// The symmetric solutions of a full board: published for large boards, and counted now for the others.
pub(crate) fn find_symmetric(n: usize) -> Option<Symmetric> {
    published_symmetric(n).or_else(|| Symmetric::count(n, &nqueens_search::Control::default()).ok())
}

/// The checks of [`check`], for a file of pnqueens. Such a file cannot confirm a value that only pnqueens
/// has published.
pub(crate) fn of_pnqueens_total(board: &Board, total: Option<Count>) -> Vec<Check> {
    let Some(total) = total else {
        return Vec::new();
    };

    let mut checks = check(board, total.0, find_symmetric(board.n()));
    for check in &mut checks {
        let equals_published =
            check.name == PUBLISHED_VALUE && check.outcome == CheckOutcome::Passed;
        if equals_published && board.n() > LARGEST_CONFIRMED_N {
            check.summary = "The total equals the value that the same program published.".into();
            check.proves =
                "The file adds up to the value that pnqueens published, which confirms nothing."
                    .into();
        }
    }
    checks
}

/// Checks the total of a full board. Other boards have no checks.
///
/// The mod-8 identity is pending until the board's symmetric solutions are counted.
pub fn check(board: &Board, total: u128, symmetric: Option<Symmetric>) -> Vec<Check> {
    if board.is_full() {
        vec![published(board.n(), total), mod_8(total, symmetric)]
    } else {
        Vec::new()
    }
}

/// Returns a failed check if `sum` exceeds n!, the most solutions that a board can have.
pub fn too_large(board: &Board, sum: u128) -> Option<Check> {
    (sum > (1..=board.n() as u128).product()).then(|| Check {
        name: "upper bound".into(),
        outcome: CheckOutcome::Failed,
        summary: "The sum is more than any board of this size can have.".into(),
        detail: "the sum exceeds n!".into(),
        proves: "The sum is wrong. Only counting jobs again can find the wrong ones.".into(),
    })
}

/// The name of the check that compares a total with the published one.
pub const PUBLISHED_VALUE: &str = "published value";

/// The name of the check that [`balance`] makes.
pub const BALANCE: &str = "balance";

/// Checks that the balances of each class of jobs sum to 0. `sums` has the sum of each class.
pub fn balance(sums: &[u64]) -> Check {
    let mut unbalanced = Vec::new();
    for (class, &sum) in sums.iter().enumerate() {
        if sum != 0 {
            unbalanced.push(class.to_string());
        }
    }

    if unbalanced.is_empty() {
        return Check {
            name: BALANCE.into(),
            outcome: CheckOutcome::Passed,
            summary: "Self-check passed: the jobs' checksums cancel out, as they do when no work is lost or counted twice.".into(),
            detail: format!("every class of jobs sums to 0 ({} of {0})", sums.len()),
            proves: "Lost or doubled work would show, and most miscounts. A fault that is the same all over \
                     the board would not, nor one in a job's last additions, nor forgery."
                .into(),
        };
    }

    Check {
        name: BALANCE.into(),
        outcome: CheckOutcome::Failed,
        summary:
            "Self-check failed: the jobs' checksums do not cancel out, so a job was miscounted."
                .into(),
        detail: format!(
            "{} of {} classes of jobs fail to sum to 0 (class {})",
            unbalanced.len(),
            sums.len(),
            unbalanced.join(", ")
        ),
        proves: "A job of each such class was miscounted, so the sum is no total.".into(),
    }
}

/// Reports on how many jobs two hosts agree. `None` if there is no such job.
pub fn of_agreement(summary: &Summary) -> Option<Check> {
    let Summary {
        confirmed, counted, ..
    } = summary;
    (*confirmed > 0).then(|| Check {
        name: "agreement".into(),
        outcome: CheckOutcome::Passed,
        summary: format!("Two different machines got the same count for {confirmed} of the jobs."),
        detail: format!("two hosts agree on {confirmed} of {counted} counted jobs"),
        proves:
            "No single faulty machine has spoiled those jobs. A rare miscount among the others would escape."
                .into(),
    })
}

/// The names of the checks that [`of_single_host`] makes.
pub const SINGLE_HOST: [&str; 2] = ["second host", "tie-break"];

/// Reports the jobs that were counted again but decided by a single host: self-confirmed or tie-broken.
pub fn of_single_host(summary: &Summary) -> Vec<Check> {
    let mut repeated = 0;
    let mut tie_broken = 0;
    for (voters, jobs) in &summary.decided_by_one_host {
        if voters.differ {
            tie_broken += jobs;
        } else {
            repeated += jobs;
        }
    }
    let all = summary.confirmed + repeated + tie_broken;

    let second_host = (repeated > 0).then(|| Check {
        name: SINGLE_HOST[0].into(),
        outcome: CheckOutcome::Skipped,
        summary: if all == repeated {
            "No other machine has checked any job yet.".into()
        } else {
            format!("For {repeated} of the jobs that were counted twice, one machine made both counts.")
        },
        detail: format!(
            "{repeated} of {all} second counts came from the host of the first, and nobody else checked them"
        ),
        proves:
            "A host that is always wrong agrees with itself. They are audited again when another host joins."
                .into(),
    });
    let tie_break = (tie_broken > 0).then(|| Check {
        name: SINGLE_HOST[1].into(),
        outcome: CheckOutcome::Skipped,
        summary: format!("Counts differed for {tie_broken} of the jobs, and one machine alone decided which is right."),
        detail: format!("a single host decided {tie_broken} of the conflicts"),
        proves: "If that host is the faulty one, the wrong count won. A further host that joins counts them again.".into(),
    });
    second_host.into_iter().chain(tie_break).collect()
}

/// Compares the total of the full board of size `n` with the published value.
pub(crate) fn published(n: usize, total: u128) -> Check {
    let (outcome, detail, proves) = match (PUBLISHED.get(n - 1), n <= LARGEST_CONFIRMED_N) {
        (None, _) => (
            CheckOutcome::Skipped,
            format!("no Q({n}) is published"),
            "Nothing: only a second count can confirm this total.",
        ),
        (Some(&value), true) if value == total => (
            CheckOutcome::Passed,
            format!("the total equals the published Q({n})"),
            "The total is right: independent counts agree with it.",
        ),
        (Some(value), true) => (
            CheckOutcome::Failed,
            format!("the sum is {total}, but the published Q({n}) is {value}"),
            "The sum is wrong. Only counting jobs again can find the wrong ones.",
        ),
        (Some(&value), false) if value == total => (
            CheckOutcome::Passed,
            format!("the total equals the unconfirmed Q({n}) of pnqueens"),
            "Two independent counts agree, so this run confirms that value.",
        ),
        (Some(value), false) => (
            CheckOutcome::Differs,
            format!("the total is {total}, but the unconfirmed Q({n}) of pnqueens is {value}"),
            "One of the two is wrong, and this check cannot say which. That is no failure.",
        ),
    };
    let summary = match outcome {
        CheckOutcome::Passed if n <= LARGEST_CONFIRMED_N => "The total equals the published value.",
        CheckOutcome::Passed => "The total equals the only earlier count of this board.",
        CheckOutcome::Differs => {
            "The total differs from the only earlier count, which nobody has confirmed."
        }
        CheckOutcome::Failed => "The sum differs from the published value, so it is wrong.",
        CheckOutcome::Skipped | CheckOutcome::Pending => {
            "There is no published value to compare the total with."
        }
    };
    Check {
        name: PUBLISHED_VALUE.into(),
        outcome,
        summary: summary.into(),
        detail,
        proves: proves.into(),
    }
}

/// Checks that the total and the symmetric solutions add up to a multiple of 8, as Burnside's lemma requires.
fn mod_8(total: u128, symmetric: Option<Symmetric>) -> Check {
    let figures = symmetric.map(|counts| (burnside_sum_text(total, counts), counts.unique(total)));
    let (outcome, summary, detail, proves) = match figures {
        None => (
            CheckOutcome::Pending,
            "The total is yet to be tested against the board's symmetries.",
            "the symmetric solutions are not counted yet".into(),
            "A running coordinator counts them.",
        ),
        Some((sum, Some(unique))) => (
            CheckOutcome::Passed,
            "The total fits the board's symmetries: the solutions fall into whole sets of turned and mirrored copies.",
            format!("{sum} = 8 x {unique} unique"),
            "It tests the symmetry weights and the final sum, and almost no miscount inside a job.",
        ),
        Some((sum, None)) => (
            CheckOutcome::Failed,
            "The sum does not fit the board's symmetries.",
            format!("{sum} is no multiple of 8"),
            "The sum is wrong, or else the count of symmetric solutions is.",
        ),
    };
    let is_published =
        symmetric.is_some_and(|counts| published_symmetric(counts.n) == Some(counts));
    let detail = if is_published {
        detail + ", with the published symmetric counts"
    } else {
        detail
    };
    Check {
        name: "mod-8 identity".into(),
        outcome,
        summary: summary.into(),
        detail,
        proves: proves.into(),
    }
}

fn burnside_sum_text(total: u128, symmetric: Symmetric) -> String {
    let Symmetric {
        n,
        half_turn,
        quarter_turn,
    } = symmetric;
    let reflections = if n == 1 { " + 4 reflections" } else { "" };
    format!("{total} + {half_turn} half-turn + 2 x {quarter_turn} quarter-turn{reflections}")
}

#[cfg(test)]
mod tests {
    use CheckOutcome::{Differs, Failed, Passed, Pending, Skipped};

    use super::*;

    fn outcomes(n: usize, total: u128, turns: Option<(u128, u128)>) -> Vec<CheckOutcome> {
        let symmetric = turns.map(|(half_turn, quarter_turn)| Symmetric {
            n,
            half_turn,
            quarter_turn,
        });
        check(&Board::full(n).unwrap(), total, symmetric)
            .iter()
            .map(|check| check.outcome)
            .collect()
    }

    #[test]
    fn every_published_total_passes_both_checks() {
        let rows = include_str!("../../search/tests/data/totals.tsv")
            .lines()
            .filter_map(|line| {
                let cells: Vec<Option<u128>> =
                    line.split('\t').map(|cell| cell.parse().ok()).collect();
                Some((cells[0]? as usize, cells[1]?, (cells[3]?, cells[4]?)))
            });
        let passed =
            rows.filter(|&(n, total, turns)| outcomes(n, total, Some(turns)) == [Passed, Passed]);
        assert_eq!(passed.count(), PUBLISHED.len());
    }

    #[test]
    fn the_published_symmetric_counts_are_those_of_the_table() {
        for Symmetric {
            n,
            half_turn,
            quarter_turn,
        } in PUBLISHED_SYMMETRIC
        {
            let start = format!("{n}\t");
            let end = format!("\t{half_turn}\t{quarter_turn}");
            let mut rows = include_str!("../../search/tests/data/totals.tsv").lines();
            assert!(
                rows.any(|row| row.starts_with(&start) && row.ends_with(&end)),
                "{n}"
            );
        }
    }

    #[test]
    fn a_wrong_total_fails_what_can_see_it() {
        assert_eq!(outcomes(8, 93, Some((4, 0))), [Failed, Failed]);
        assert_eq!(outcomes(8, 100, Some((4, 0))), [Failed, Passed]);
        assert_eq!(outcomes(8, 93, None), [Failed, Pending]);
        assert_eq!(outcomes(28, 8, None), [Failed, Pending]);
        assert_eq!(
            outcomes(30, 1, Some((14_589_438_024, 0))),
            [Skipped, Failed]
        );
    }

    #[test]
    fn a_difference_from_the_unconfirmed_value_shows_both_figures() {
        let check = published(29, 28_898_919_943_828_158_336);
        assert_eq!(check.outcome, Differs);
        assert!(check.detail.contains("28898919943828158336"), "{check:?}");
        assert!(check.detail.contains("28898919943828158328"), "{check:?}");
    }

    #[test]
    fn a_file_of_pnqueens_does_not_confirm_its_own_value() {
        for (n, is_independent) in [(28, true), (29, false)] {
            let total = PUBLISHED[n - 1];
            let checks = of_pnqueens_total(&Board::full(n).unwrap(), Some(Count(total)));
            assert_eq!(checks[0].outcome, Passed);
            assert_eq!(
                checks[0].proves == published(n, total).proves,
                is_independent,
                "{n}"
            );
        }
    }

    #[test]
    fn other_boards_have_no_checks() {
        assert_eq!(
            check(&Board::from_rows(&[0b10, 0b11]).unwrap(), 0, None),
            []
        );
    }
}
