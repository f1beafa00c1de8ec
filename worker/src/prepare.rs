//! What a worker does before its first job of a run.

use nqueens_proto::rpc;
use nqueens_search::{Plan, Pool};

use crate::error::Error;
use crate::self_check;

/// Makes a run's plan, and checks the kernel that will count it.
pub fn prepare(pool: Pool, run: String, message: &rpc::Plan) -> Result<Plan, Error> {
    let plan = plan_of(run, message)?;
    self_check::run(plan.method(), pool.kernel(plan.method()), plan.board())?;
    Ok(plan)
}

/// Rebuilds a run's plan from the coordinator's message.
pub fn plan_of(run: String, message: &rpc::Plan) -> Result<Plan, Error> {
    Plan::try_from(message).map_err(|cause| Error::Plan { run, cause })
}

/// Runs a computation on a blocking thread, so that it cannot delay heartbeats or shutdown.
pub async fn run_blocking<T: Send + 'static>(
    compute: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(compute)
        .await
        .unwrap_or(Err(Error::Crashed))
}
