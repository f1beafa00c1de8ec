//! The one rule by which a count gets into a ledger and stays there, be it reported, imported or merged.

use std::collections::BTreeSet;

use nqueens_search::Tally;

use super::Record;
use crate::Source;

/// What [`accept`] has to know of the workers that records name.
pub trait Trust<W> {
    /// Whether this worker's counts may be used.
    fn trusts(&mut self, worker: &W) -> bool;
    /// Whether the two are on one host.
    fn share_host(&mut self, one: &W, other: &W) -> bool;
}

/// Trusts every worker but those of these names.
pub struct ShutOut<'a>(pub &'a BTreeSet<String>);

impl Trust<Source> for ShutOut<'_> {
    fn trusts(&mut self, source: &Source) -> bool {
        !self.0.contains(&source.worker)
    }

    fn share_host(&mut self, one: &Source, other: &Source) -> bool {
        one.host == other.host
    }
}

/// One worker's word on a job.
struct Claim<W> {
    tally: Tally,
    micros: u64,
    by: W,
    /// Whether it is known to be its host's second count, and not the first one met again.
    is_repeat: bool,
}

/// What these records of one job amount to, the oldest first. `None` means that it has to be counted.
///
/// - A count of a worker who is not trusted is dropped. If that leaves a single count, it is audited.
/// - The first count that is left is the job's. One that differs from it is a conflict.
/// - One that agrees is its second count: another host's if there is one. So a record that is given
///   twice does not confirm itself.
pub fn accept<W>(
    records: impl IntoIterator<Item = Record<W>>,
    trust: &mut impl Trust<W>,
) -> Option<Record<W>> {
    let (mut claims, mut wants_audit) = (Vec::new(), false);
    for Record { tally, micros, source, confirmed_by, audit_due, rival } in records {
        let claim = |tally, by, is_repeat| Claim { tally, micros, by, is_repeat };
        let second = confirmed_by.map(|by| {
            let is_repeat = trust.trusts(&source) && trust.share_host(&source, &by);
            claim(tally, by, is_repeat)
        });
        claims.push(claim(tally, source, false));
        claims.extend(second.into_iter().chain(rival.map(|(tally, by)| claim(tally, by, false))));
        wants_audit |= audit_due;
    }
    let made = claims.len();
    claims.retain(|claim| trust.trusts(&claim.by));
    wants_audit |= claims.len() < made;

    let mut claims = claims.into_iter();
    let Claim { tally, micros, by: source, .. } = claims.next()?;
    let (mut agreeing, differing): (Vec<_>, Vec<_>) = claims.partition(|claim| claim.tally == tally);
    let second = agreeing.iter().position(|claim| !trust.share_host(&source, &claim.by));
    let second = second.or_else(|| agreeing.iter().position(|claim| claim.is_repeat));
    let confirmed_by = second.map(|index| agreeing.swap_remove(index).by);
    let rival = differing.into_iter().next().map(|claim| (claim.tally, claim.by));
    let audit_due = wants_audit && confirmed_by.is_none() && rival.is_none();
    Some(Record { tally, micros, source, confirmed_by, audit_due, rival })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a1` is on host `a`, and `x1` is shut out.
    fn source(name: &str) -> Source {
        Source { worker: name.into(), host: name[..1].into(), ..Source::default() }
    }

    /// Reads `7 a1 +b1 !c1 ?`: a1 counted 7, b1 agreed, c1 counted 9, and an audit is due.
    fn record(text: &str) -> Record {
        let words: Vec<_> = text.split(' ').collect();
        let tally = |count| Tally { count, balance: None };
        let marked = |mark| words.iter().find_map(|word| word.strip_prefix(mark));
        Record {
            confirmed_by: marked('+').map(source),
            rival: marked('!').map(|name| (tally(9), source(name))),
            audit_due: marked('?').is_some(),
            ..Record::new(tally(words[0].parse().unwrap()), 1, source(words[1]))
        }
    }

    #[test]
    fn records_amount_to_what_the_trusted_workers_said() {
        let shut_out = ["x1".to_owned()].into();
        for (given, expected) in [
            (&["7 a1"][..], Some("7 a1")),
            (&["7 x1"], None),
            (&["7 x1 +x1"], None),
            (&["7 x1 +a1"], Some("7 a1 ?")),
            (&["7 a1 +x1"], Some("7 a1 ?")),
            (&["7 x1 !a1"], Some("9 a1 ?")),
            (&["7 a1 +b1 !x1"], Some("7 a1 +b1")),
            (&["7 a1 ?", "7 a1"], Some("7 a1 ?")),
            (&["7 a1 ?", "7 a2"], Some("7 a1 ?")),
            (&["7 a1 ?", "7 b1"], Some("7 a1 +b1")),
            (&["7 a1 ?", "7 a1 +a2"], Some("7 a1 +a2")),
            (&["7 a1 +a2", "7 b1"], Some("7 a1 +b1")),
            (&["7 x2", "7 x1 +x2"], Some("7 x2 ?")),
            (&["7 a1 ?", "9 a1"], Some("7 a1 !a1")),
            (&["7 a1 +b1", "9 c1"], Some("7 a1 +b1 !c1")),
        ] {
            let accepted = accept(given.iter().copied().map(record), &mut ShutOut(&shut_out));
            assert_eq!(accepted, expected.map(record), "{given:?}");
            assert_eq!(accept(accepted.clone(), &mut ShutOut(&shut_out)), accepted, "{given:?}, again");
        }
    }
}
