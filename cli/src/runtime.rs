//! The async runtime and the signals that stop a command.

pub mod limits;

use anyhow::Context;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Runs an async command on a new runtime. Counting never happens on the runtime's threads.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(limits::runtime_threads()?)
        .enable_all();
    let runtime = builder.build().context("cannot start threads")?;

    let outcome = runtime.block_on(async {
        // With a SIGXFSZ handler, a write past `ulimit -f` returns an error instead of killing the process.
        let _file_too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        command.await
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Runs a blocking command that has nothing to save. SIGINT or SIGTERM ends it at once.
pub fn interruptible<T: Send + 'static>(
    command: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    block_on(async {
        let stop = stop_signal()?;
        let joined = stop
            .run_until_cancelled(tokio::task::spawn_blocking(command))
            .await
            .ok_or(crate::term::exit::Interrupted)?;
        joined?
    })
}

/// A token that SIGINT or SIGTERM cancels. A further Ctrl-C ends the program at once.
pub fn stop_signal() -> anyhow::Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        on_signal.cancel();
        interrupt.recv().await;
        nqueens_gpu::exit_if_loaded(130);
        std::process::exit(130);
    });
    Ok(stop)
}
