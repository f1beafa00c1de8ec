//! Whose counts a run takes: the queue's answers to the questions of [`accept`](nqueens_ledger::accept).

use std::collections::BTreeMap;

use nqueens_ledger::Trust;
use nqueens_proto::kernels;
use nqueens_search::Method;

use super::Queue;
use super::fleet::Fleet;
use super::ids::WorkerId;
use super::rows::Rows;
use super::run::Run;
use super::stored::{Doubt, Suspect};
use crate::Source;

impl Suspect {
    pub(super) fn fields(&self) -> [Option<&String>; 4] {
        [&self.worker, &self.host, &self.kernel, &self.program_version].map(Option::as_ref)
    }

    fn matches(&self, source: &Source, method: Method) -> bool {
        let actual = [
            &source.worker,
            &source.host,
            kernels::of_method(&source.kernel, method),
            &source.program_version,
        ];
        self.fields()
            .into_iter()
            .zip(actual)
            .all(|(wanted, actual)| wanted.is_none_or(|wanted| wanted == actual))
    }
}

impl Run {
    /// Whether a recount has barred this worker from the run.
    pub fn suspects(&self, source: &Source) -> bool {
        self.row.suspects.iter().any(|suspect| suspect.matches(source, self.method))
    }
}

impl Doubt {
    pub(super) fn distrusts(&self, source: &Source, method: Method) -> bool {
        match self {
            Self::Suspect(suspect) => suspect.matches(source, method),
            Self::ShutOut(names) => names.contains(&source.worker),
            Self::SelfConfirmed { .. } | Self::Unaudited { .. } => false,
        }
    }
}

pub struct Witnesses<'a> {
    fleet: &'a Fleet,
    rows: &'a mut Rows,
    /// With the method of its run. It may be about workers who have been readmitted since.
    doubt: Option<(&'a Doubt, Method)>,
    /// Those that are no longer in the fleet, as they were read from the store.
    gone: BTreeMap<WorkerId, Source>,
}

impl Queue {
    /// Whether this worker is shut out, by its name or by a recount of every run that has jobs.
    pub(super) fn is_barred(&self, source: &Source) -> bool {
        let mut running = self.runs.values().filter(|run| run.is_running()).peekable();
        self.fleet.shut_out.contains(&source.worker)
            || running.peek().is_some() && running.all(|run| run.suspects(source))
    }

    pub(super) fn witnesses<'a>(&'a mut self, doubt: Option<(&'a Doubt, Method)>) -> Witnesses<'a> {
        Witnesses { fleet: &self.fleet, rows: &mut self.rows, doubt, gone: BTreeMap::new() }
    }
}

impl Witnesses<'_> {
    fn source(&mut self, id: WorkerId) -> &Source {
        match self.fleet.workers.get(&id) {
            Some(worker) => &worker.row.source,
            None => self.gone.entry(id).or_insert_with(|| self.rows.source(id)),
        }
    }
}

impl Trust<WorkerId> for Witnesses<'_> {
    fn trusts(&mut self, &id: &WorkerId) -> bool {
        let (fleet, doubt) = (self.fleet, self.doubt);
        let source = self.source(id);
        !fleet.shut_out.contains(&source.worker)
            && !doubt.is_some_and(|(doubt, method)| doubt.distrusts(source, method))
    }

    fn share_host(&mut self, &one: &WorkerId, &other: &WorkerId) -> bool {
        self.source(one).host.clone() == self.source(other).host
    }
}
