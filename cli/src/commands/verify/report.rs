//! What `verify` has found, as text or JSON.

use std::fs::File;
use std::io::{self, Write};

use nqueens_ledger::{ByColour, Check, Count, HostWork, Ledger, SpotCheck, Survey};
use serde::Serialize;

use super::hosts;
use crate::term::text::printable;

#[derive(Serialize)]
pub struct Report<'a> {
    verified: bool,
    total: Option<Count>,
    unique: Option<Count>,
    id: &'a str,
    n: usize,
    full_board: bool,
    method: &'a str,
    plan_version: u32,
    jobs: u64,
    /// The commit that the ledger records.
    commit: Option<&'a str>,
    #[serde(flatten)]
    survey: &'a Survey,
    confirmed_by_other_host: u64,
    hosts: Vec<&'a HostWork>,
    shard: Option<String>,
    #[serde(skip)]
    shard_jobs: Option<u64>,
    by_crowded_colour: Option<&'a ByColour>,
    checks: &'a [Check],
    recount: Option<Recounted>,
}

/// What a reader needs to repeat a recount.
#[derive(Serialize)]
pub struct Recounted {
    jobs: Vec<u64>,
    seed: Option<String>,
    host: Option<String>,
    kernel: String,
    commit: &'static str,
}

impl Recounted {
    pub fn new(
        recount: &SpotCheck,
        seed: Option<String>,
        host: Option<String>,
        kernel: String,
    ) -> Option<Self> {
        let jobs = recount.jobs_done();
        (!jobs.is_empty()).then_some(Self {
            jobs,
            seed,
            host,
            kernel,
            commit: env!("COMMIT"),
        })
    }
}

impl<'a> Report<'a> {
    pub fn new(
        ledger: &'a Ledger<File>,
        checks: &'a [Check],
        recount: Option<Recounted>,
        verified: bool,
    ) -> Self {
        let run = ledger.header();
        let survey = ledger.survey();
        Self {
            verified,
            total: survey.total.filter(|_| verified),
            unique: ledger.unique().filter(|_| verified),
            id: &run.id,
            n: run.board.n(),
            full_board: run.board.is_full(),
            method: run.method.name(),
            plan_version: run.plan_version,
            jobs: run.jobs,
            commit: ledger.commit(),
            shard: run.shard.as_ref().map(ToString::to_string),
            shard_jobs: run.shard.as_ref().map(|shard| {
                shard
                    .jobs(run.jobs)
                    .iter()
                    .map(|ids| ids.end - ids.start)
                    .sum()
            }),
            confirmed_by_other_host: survey.confirmed_by_other_host,
            hosts: survey.work.rows().collect(),
            by_crowded_colour: ledger.by_colour(),
            survey,
            checks,
            recount,
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self {
            id,
            n,
            method,
            plan_version,
            jobs,
            survey,
            ..
        } = self;
        let board = if self.full_board {
            ""
        } else {
            " with fewer allowed squares"
        };
        writeln!(
            out,
            "run      {id}: n = {n}{board}, {method}, plan version {plan_version}"
        )?;
        if let (Some(shard), Some(shard_jobs)) = (&self.shard, &self.shard_jobs) {
            writeln!(
                out,
                "shard    {shard}, which is {shard_jobs} of the plan's jobs"
            )?;
        }
        if let Some(commit) = self.commit {
            writeln!(out, "commit   {}", printable(commit))?;
        }
        writeln!(
            out,
            "jobs     {} of {jobs}, {} confirmed by a second count",
            survey.counted, survey.confirmed
        )?;
        writeln!(out, "\n{}\n", hosts::text(survey))?;
        write_findings(out, survey, self.checks)?;
        if let Some(Recounted {
            jobs,
            seed,
            kernel,
            commit,
            ..
        }) = &self.recount
        {
            let seed = seed
                .as_ref()
                .map(|seed| format!(", seed {seed:?}"))
                .unwrap_or_default();
            writeln!(out, "tested   with kernel {kernel}, commit {commit}{seed}")?;
            writeln!(out, "         jobs {}", ranges(jobs))?;
        }
        write_colours(out, self.by_crowded_colour)?;
        if let Some(unique) = self.unique {
            writeln!(out, "unique   {unique}")?;
        }
        write_total(out, survey, self.total)
    }
}

pub fn write_findings(out: &mut dyn Write, survey: &Survey, checks: &[Check]) -> io::Result<()> {
    writeln!(out, "hash     {}", survey.hash)?;
    for incident in &survey.incidents {
        writeln!(out, "incident {}", printable(incident))?;
    }
    if survey.replaced > 0 {
        writeln!(out, "replaced miscounts in {} of the jobs", survey.replaced)?;
    }
    for fault in survey.faults.lines() {
        writeln!(out, "fault    {}", printable(&fault))?;
    }
    for Check {
        name,
        outcome,
        detail,
        proves,
        ..
    } in checks
    {
        writeln!(
            out,
            "{:<8} {name}: {detail}\n         {proves}",
            outcome.to_string()
        )?;
    }
    Ok(())
}

pub fn write_colours(out: &mut dyn Write, by_colour: Option<&ByColour>) -> io::Result<()> {
    if let Some(by_colour) = by_colour {
        writeln!(
            out,
            "colours  solutions by the number of queens on the more crowded colour"
        )?;
        for (queens, solutions) in by_colour.iter() {
            writeln!(out, "{queens:>11}  {solutions}")?;
        }
    }
    Ok(())
}

pub fn write_total(out: &mut dyn Write, survey: &Survey, total: Option<Count>) -> io::Result<()> {
    match total {
        Some(total) => writeln!(out, "total    {total}"),
        None => writeln!(
            out,
            "sum      {}, which is not a verified total",
            survey.solutions
        ),
    }
}

/// Formats ascending job ids, as in `2, 5-9`.
fn ranges(jobs: &[u64]) -> String {
    let mut parts = Vec::new();
    for consecutive in jobs.chunk_by(|one, next| one + 1 == *next) {
        match consecutive {
            [first, _, .., last] => parts.push(format!("{first}-{last}")),
            _ => parts.extend(consecutive.iter().map(u64::to_string)),
        }
    }
    parts.join(", ")
}
