//! Decides which of a job's counts is believed.
//!
//! The queue, `import`, `merge` and `verify` all get from evidence to a total in three steps.
//! Each step depends on the evidence alone: not on its order, nor on who is connected.
//!
//! 1. [`Policy::mark`](crate::Policy::mark) marks the counts that are doubted or audited.
//! 2. [`Record::verdict`], in this file, lets the counts that are not doubted *vote*.
//! 3. A [`Summary`](crate::Summary) adds up the verdicts, and names the suspect hosts.
//!
//! A count's *value* is its [`Tally`]. A *deciding* count is a tie-break, or a count that arrived
//! when the job's counts already differed. In these examples, `a7` means that host `a` counted 7:
//!
//! | votes | standing | believed |
//! | --- | --- | --- |
//! | none | `Doubted` | |
//! | `a7` | `Counted` | 7 |
//! | `a7`, and the job is audited | `AuditDue` | |
//! | `a7 a7` | `SelfConfirmed` | 7 |
//! | `a7 b7` | `Confirmed` | 7 |
//! | `a7 b8` | `Conflict` | |
//! | `a7 b7 c8` | `Conflict`, since no deciding count has joined the majority | |
//! | `a7 b8`, then a deciding `c8` | `Confirmed` | 8 |
//! | `a7 b8`, then the tie-break `a7` | `TieBroken` | 7 |

use std::collections::BTreeSet;

use nqueens_search::Tally;
use serde::{Deserialize, Serialize};

use crate::evidence::{JobCount, Marks, Record};

/// The result of the vote among a job's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Every count is doubted, so there are no votes.
    Doubted,
    /// The votes agree, but the job needs another count. Either it is audited, or these votes lost
    /// a conflict whose winners are now doubted.
    AuditDue,
    /// The votes differ, and no value has won.
    Conflict,
    /// There is one vote, and it is believed.
    Counted,
    /// The votes agree, but all come from one host. A host that is always wrong agrees with itself.
    SelfConfirmed,
    /// The votes differ and no majority wins, but a tie-break has repeated one of the leading values.
    TieBroken,
    /// At least two hosts agree. If votes differ, this value has the most hosts and a deciding count.
    Confirmed,
}

impl Standing {
    /// Whether a job with this standing has a believed value.
    pub fn is_believed(self) -> bool {
        !matches!(self, Self::Doubted | Self::AuditDue | Self::Conflict)
    }
}

/// What a job's counts amount to. [`Record::verdict`] computes it, and it is never stored.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    /// The result of the vote.
    pub standing: Standing,
    /// The count that represents the job in sums and in a ledger: the oldest vote for the believed
    /// value. With no believed value it is the oldest vote, and with no vote the oldest count.
    pub shown: &'a JobCount,
    pub(crate) record: &'a Record,
}

impl Record {
    /// Holds the vote among the counts, which must have been [marked](crate::Policy::mark).
    /// Returns `None` if the job has no count.
    pub fn verdict(&self) -> Option<Verdict<'_>> {
        let (standing, shown) = match self.votes().next() {
            None => (Standing::Doubted, self.0.first()?),
            Some(oldest) if self.votes().all(|vote| vote.tally == oldest.tally) => {
                (self.standing_of_unanimous_votes(oldest), oldest)
            }
            Some(oldest) => self
                .conflict_winner()
                .unwrap_or((Standing::Conflict, oldest)),
        };

        Some(Verdict {
            standing,
            shown,
            record: self,
        })
    }

    /// The counts that no doubt covers, the oldest first.
    pub fn votes(&self) -> impl Iterator<Item = &JobCount> + Clone {
        self.0
            .iter()
            .filter(|count| !count.marks.contains(Marks::DOUBTED))
    }

    /// The job's standing when every vote agrees with the `oldest`.
    fn standing_of_unanimous_votes(&self, oldest: &JobCount) -> Standing {
        if self.lost_to_doubted_counts(oldest.tally) {
            // Doubting the winners of a conflict must not make the loser's value believed.
            Standing::AuditDue
        } else if self.votes().any(|vote| vote.host() != oldest.host()) {
            Standing::Confirmed
        } else if self.votes().count() > 1 {
            Standing::SelfConfirmed
        } else if oldest.marks.contains(Marks::AUDITED) {
            Standing::AuditDue
        } else {
            Standing::Counted
        }
    }

    /// Whether a deciding count went against the unanimous `value`, and no deciding vote supports it.
    fn lost_to_doubted_counts(&self, value: Tally) -> bool {
        let is_against = |count: &JobCount| count.is_deciding() && count.tally != value;
        self.0.iter().any(is_against) && !self.has_deciding_vote(value)
    }

    /// When votes differ: the standing and the oldest vote of the winning value, if a value wins.
    fn conflict_winner(&self) -> Option<(Standing, &JobCount)> {
        let most_hosts = self.votes().map(|vote| self.hosts_for(vote.tally)).max()?;
        let leading = self
            .votes()
            .filter(|vote| self.hosts_for(vote.tally) == most_hosts);

        // Two hosts may share a fault, so a majority wins only if a deciding count has joined it.
        if most_hosts >= 2
            && let Some(winner) = first_if_unanimous(leading.clone())
            && self.has_deciding_vote(winner.tally)
        {
            return Some((Standing::Confirmed, winner));
        }

        let repeated = leading.filter(|vote| self.is_repeated_by_tie_break(vote.tally));
        let winner = first_if_unanimous(repeated)?;
        Some((Standing::TieBroken, winner))
    }

    fn votes_for(&self, value: Tally) -> impl Iterator<Item = &JobCount> {
        self.votes().filter(move |vote| vote.tally == value)
    }

    /// How many different hosts vote for `value`.
    fn hosts_for(&self, value: Tally) -> usize {
        let hosts: BTreeSet<&str> = self.votes_for(value).map(JobCount::host).collect();
        hosts.len()
    }

    fn has_deciding_vote(&self, value: Tally) -> bool {
        self.votes_for(value).any(JobCount::is_deciding)
    }

    fn is_repeated_by_tie_break(&self, value: Tally) -> bool {
        let is_tie_break = |vote: &JobCount| vote.marks.contains(Marks::TIE_BREAK);
        self.votes_for(value).any(is_tie_break) && self.votes_for(value).count() >= 2
    }

    /// Whether any counts differ, doubted or not. The next count is then [deciding](Marks::DECIDING).
    pub fn has_differing_counts(&self) -> bool {
        self.0.iter().any(|count| count.tally != self.0[0].tally)
    }

    /// Pardons each count of `host` that differs from the believed value.
    pub fn pardon(&mut self, host: &str) {
        let Some(believed) = self.verdict().and_then(Verdict::believed) else {
            return;
        };

        for count in &mut self.0 {
            if count.host() == host && count.tally != believed {
                count.marks.insert(Marks::PARDONED);
            }
        }
    }
}

/// The first of the votes, if they all have the same value.
fn first_if_unanimous<'a>(mut votes: impl Iterator<Item = &'a JobCount>) -> Option<&'a JobCount> {
    let first = votes.next()?;
    votes.all(|vote| vote.tally == first.tally).then_some(first)
}

/// The hosts that have a vote on a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Voters {
    /// The hosts' names.
    pub hosts: BTreeSet<String>,
    /// Whether the votes differ.
    pub differ: bool,
}

impl<'a> Verdict<'a> {
    /// The believed value, if the job has one.
    pub fn believed(self) -> Option<Tally> {
        self.standing.is_believed().then_some(self.shown.tally)
    }

    /// Every count that differs from the believed value, doubted or not. Empty if no value is believed.
    pub fn miscounts(self) -> impl Iterator<Item = &'a JobCount> {
        let believed = self.believed();
        let counts = self.record.counts().iter();
        counts.filter(move |count| believed.is_some_and(|value| value != count.tally))
    }

    /// The host behind the shown value, if no other host votes for that value. `None` too for a job
    /// that is doubted or in conflict.
    pub fn only_host(self) -> Option<&'a str> {
        if matches!(self.standing, Standing::Doubted | Standing::Conflict) {
            return None;
        }

        let host = self.shown.host();
        let mut agreeing = self.record.votes_for(self.shown.tally);
        agreeing.all(|vote| vote.host() == host).then_some(host)
    }

    /// The hosts that have a vote on the job, and whether they disagree.
    pub fn voters(self) -> Voters {
        let mut voters = Voters::default();
        for vote in self.record.votes() {
            voters.hosts.insert(vote.host().to_owned());
            voters.differ |= vote.tally != self.shown.tally;
        }
        voters
    }
}
