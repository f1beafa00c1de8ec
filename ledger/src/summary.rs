//! Adds up the verdicts of a run's jobs. [`belief`](crate::belief) has the rules that judge these sums.

use std::collections::BTreeSet;

use crate::belief::{Standing, Summary, Verdict};
use crate::evidence::{JobCount, Marks};

impl Summary {
    /// The summary of no jobs, for a plan with this many balance classes.
    pub fn new(classes: u32) -> Self {
        Self {
            balances: vec![0; classes as usize],
            ..Self::default()
        }
    }

    /// Adds a job's verdict. `class` is the job's balance class, if the method has a balance.
    pub fn add(&mut self, job: u64, class: Option<u32>, verdict: Verdict) {
        self.change(job, class, verdict, 1);
    }

    /// Undoes [`add`](Self::add), before a job's record changes.
    pub fn remove(&mut self, job: u64, class: Option<u32>, verdict: Verdict) {
        self.change(job, class, verdict, -1);
    }

    /// Adds the verdict to every figure if `sign` is 1, and subtracts it if `sign` is -1.
    fn change(&mut self, job: u64, class: Option<u32>, verdict: Verdict, sign: i64) {
        self.change_sums(class, verdict, sign);
        self.change_standings(verdict, sign);

        let hosts: BTreeSet<&str> = verdict.record.counts().iter().map(JobCount::host).collect();
        for host in hosts {
            self.change_host(host, verdict, sign);
            self.change_losses(host, job, class, verdict, sign);
        }
    }

    fn change_sums(&mut self, class: Option<u32>, verdict: Verdict, sign: i64) {
        step(&mut self.counted, sign);
        for count in verdict.record.counts() {
            step(&mut self.counts, sign);
            if count.source.is_gpu() {
                add_signed(&mut self.gpu_micros, count.micros.into(), sign);
            } else {
                add_signed(&mut self.micros, count.micros.into(), sign);
            }
        }

        let shown = verdict.shown.tally;
        add_signed(&mut self.sum, shown.count, sign);
        if let Some((class, balance)) = class.zip(shown.balance) {
            let sum = &mut self.balances[class as usize];
            *sum = sum.wrapping_add(balance.wrapping_mul(sign as u64));
        }
    }

    fn change_standings(&mut self, verdict: Verdict, sign: i64) {
        match verdict.standing {
            Standing::Doubted => step(&mut self.doubted, sign),
            Standing::AuditDue => step(&mut self.audits_due, sign),
            Standing::Conflict => step(&mut self.conflicts, sign),
            Standing::Confirmed => step(&mut self.confirmed, sign),
            Standing::Counted => {}
            Standing::SelfConfirmed | Standing::TieBroken => {
                let jobs = self
                    .decided_by_one_host
                    .entry(verdict.voters())
                    .or_default();
                step(jobs, sign);
                if *jobs == 0 {
                    self.decided_by_one_host.remove(&verdict.voters());
                }
            }
        }

        if verdict.miscounts().next().is_some() {
            step(&mut self.replaced, sign);
        }
    }

    fn change_host(&mut self, host: &str, verdict: Verdict, sign: i64) {
        let record = verdict.record;
        let mut own_counts = record.counts().iter().filter(|count| count.host() == host);
        let differs = own_counts.any(|own| {
            verdict.believed() != Some(own.tally)
                && record.votes().any(|vote| vote.tally != own.tally)
        });

        let figures = self.hosts.entry(host.to_owned()).or_default();
        step(&mut figures.jobs, sign);
        if verdict.only_host() == Some(host) {
            step(&mut figures.alone, sign);
        }
        if record.votes().any(|vote| vote.host() != host) {
            step(&mut figures.checked, sign);
        }
        if differs {
            step(&mut figures.differ, sign);
        }
    }

    fn change_losses(
        &mut self,
        host: &str,
        job: u64,
        class: Option<u32>,
        verdict: Verdict,
        sign: i64,
    ) {
        let dealt_with = Marks::SOURCE_DOUBTED | Marks::PARDONED;
        let mut miscounts = verdict.miscounts().filter(|count| count.host() == host);
        let Some(miscount) = miscounts.find(|count| !count.marks.intersects(dealt_with)) else {
            return;
        };

        let losses = self.losers.entry(host.to_owned()).or_default();
        step(&mut losses.jobs, sign);
        if verdict.standing == Standing::Confirmed {
            step(&mut losses.outvoted, sign);
        }

        let mut votes = verdict.record.votes();
        let is_found_by_balance = votes.any(|vote| vote.marks.contains(Marks::FOR_BALANCE))
            && miscount.tally.balance != verdict.shown.tally.balance;
        if sign > 0
            && is_found_by_balance
            && let Some(class) = class
        {
            losses.found_by_balance.insert(job, class);
        } else {
            losses.found_by_balance.remove(&job);
        }

        if losses.jobs == 0 {
            self.losers.remove(host);
        }
    }
}

fn step(figure: &mut u64, sign: i64) {
    *figure = figure.wrapping_add_signed(sign);
}

/// Adds or subtracts `amount`. In wrapping arithmetic, multiplying by `-1 as u128` negates.
fn add_signed(sum: &mut u128, amount: u128, sign: i64) {
    *sum = sum.wrapping_add(amount.wrapping_mul(sign as u128));
}
