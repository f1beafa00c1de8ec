//! The most time that a run may spend.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Limits on the time of all of a run's counts, imported ones included.
///
/// A store holds this type, so a change to it is a new store format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// The limit on processor time.
    pub core_hours: Option<f64>,
    /// The limit on GPU time.
    pub gpu_hours: Option<f64>,
}

/// A limit that a run has reached. Displays as "has spent its budget of…".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpentBudget {
    /// The option that raises the limit.
    pub option: &'static str,
    unit: &'static str,
    limit: f64,
    hours: f64,
}

impl Budget {
    /// Whether a limit may have this value.
    pub fn is_valid_limit(hours: f64) -> bool {
        hours.is_finite() && hours > 0.0
    }

    /// These limits, and the `earlier` ones where none is given.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            core_hours: self.core_hours.or(earlier.core_hours),
            gpu_hours: self.gpu_hours.or(earlier.gpu_hours),
        }
    }

    /// The first limit that these times reach.
    pub fn spent(self, core_seconds: f64, gpu_seconds: f64) -> Option<SpentBudget> {
        let on_cores = reached(
            "--max-core-hours",
            "core-hours",
            self.core_hours,
            core_seconds,
        );
        on_cores.or(reached(
            "--max-gpu-hours",
            "GPU-hours",
            self.gpu_hours,
            gpu_seconds,
        ))
    }
}

fn reached(
    option: &'static str,
    unit: &'static str,
    limit: Option<f64>,
    seconds: f64,
) -> Option<SpentBudget> {
    let hours = seconds / 3600.0;
    limit
        .filter(|&limit| hours >= limit)
        .map(|limit| SpentBudget {
            option,
            unit,
            limit,
            hours,
        })
}

impl fmt::Display for SpentBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            unit, limit, hours, ..
        } = *self;
        // Rounded up, so that any budget above the figure that is shown lets the run carry on.
        let scale = if hours < 100.0 { 1e4 } else { 10.0 };
        let shown = (hours * scale).ceil() / scale;
        write!(f, "has spent its budget of {limit} {unit} ({shown} so far)")
    }
}
