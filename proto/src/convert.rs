//! Conversions between messages and the types of `nqueens-search`.

use std::fmt;

use nqueens_search::{Board, BoardError, Plan, PlanError, UnknownMethod};

use crate::rpc;

/// Why a message does not describe a board or a plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConvertError {
    /// The board is not valid.
    #[error(transparent)]
    Board(#[from] BoardError),
    /// The method is unknown.
    #[error(transparent)]
    Method(#[from] UnknownMethod),
    /// The job count or the version is not valid.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// This program cuts the board differently, so its job ids would mean other jobs.
    #[error("the plan has {0} jobs, but this program cannot cut its board into that many")]
    Jobs(u64),
}

impl From<&Board> for rpc::Board {
    fn from(board: &Board) -> Self {
        Self {
            rows: board.rows().to_vec(),
        }
    }
}

impl TryFrom<&rpc::Board> for Board {
    type Error = BoardError;

    fn try_from(board: &rpc::Board) -> Result<Self, BoardError> {
        Self::from_rows(&board.rows)
    }
}

impl From<&Plan> for rpc::Plan {
    fn from(plan: &Plan) -> Self {
        Self {
            board: Some(plan.board().into()),
            method: plan.method().to_string(),
            jobs: plan.len(),
            version: plan.version(),
        }
    }
}

impl TryFrom<&rpc::Plan> for Plan {
    type Error = ConvertError;

    fn try_from(message: &rpc::Plan) -> Result<Self, ConvertError> {
        let board = Board::from_rows(message.board.as_ref().map_or(&[], |board| &board.rows))?;
        let plan = Self::with_version(
            board,
            message.method.parse()?,
            message.jobs,
            message.version,
        )?;
        if plan.len() == message.jobs {
            Ok(plan)
        } else {
            Err(ConvertError::Jobs(message.jobs))
        }
    }
}

/// The reason as a worker's log gives it.
impl fmt::Display for rpc::IdleReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unspecified => "the coordinator gave no reason",
            Self::NoRuns => "the coordinator has no run; start one with `nqueens submit`",
            Self::NoFreeJob => "every job that is left is taken or waits to be retried",
            Self::Paused => "every unfinished run is paused; continue one with `nqueens resume`",
            Self::Done => "every run has ended",
            Self::BudgetSpent => "every unfinished run has spent its budget",
            Self::NotStars => "a GPU counts only by stars, and no running run has `--method stars`",
            Self::ShutOut => {
                "this worker is shut out after a wrong count or a recount; undo that with `nqueens readmit`"
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use nqueens_search::Method;

    use super::*;

    #[test]
    fn a_plan_survives_the_trip_and_an_altered_one_is_refused() {
        let board = Board::from_rows(&[0b1111, 0b1011, 0b1111, 0b0110]).unwrap();
        for plan in [
            Plan::new(Board::full(12).unwrap(), Method::Join),
            Plan::new(board, Method::Dfs),
        ] {
            let message = rpc::Plan::from(&plan);
            assert_eq!(Plan::try_from(&message), Ok(plan));
            for altered in [
                rpc::Plan {
                    board: None,
                    ..message.clone()
                },
                rpc::Plan {
                    method: "guess".into(),
                    ..message.clone()
                },
                rpc::Plan {
                    jobs: 1 << 32,
                    ..message.clone()
                },
                rpc::Plan {
                    version: 99,
                    ..message.clone()
                },
            ] {
                assert!(Plan::try_from(&altered).is_err(), "{altered:?}");
            }
        }
    }
}
