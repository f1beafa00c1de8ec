//! Step 1 of [`belief`](crate::belief): which counts a doubt covers, and which jobs are audited.

use crate::cell::hash_of;
use crate::evidence::{JobCount, Marks, Policy, Record, Source, Subject};

impl Subject {
    /// Whether the subject includes a count of `job` that `source` made.
    pub fn includes(&self, job: u64, source: &Source) -> bool {
        match self {
            Self::Jobs(jobs) => jobs.contains(&job),
            _ => self.includes_source(source),
        }
    }

    /// Whether the subject includes every count that `source` made, of any job.
    pub fn includes_source(&self, source: &Source) -> bool {
        match self {
            Self::Source {
                host,
                kernel,
                program_version,
            } => {
                host.as_ref().is_none_or(|host| *host == source.host)
                    && kernel
                        .as_ref()
                        .is_none_or(|kernel| *kernel == source.kernel)
                    && program_version
                        .as_ref()
                        .is_none_or(|version| *version == source.program_version)
            }
            Self::Name(name) => *name == source.worker,
            Self::Jobs(_) | Self::Miscount { .. } => false,
        }
    }

    /// Whether a doubt with this subject also covers counts that are made later. A doubt about a kernel,
    /// a version or a job does not, since a fixed program may keep its kernel's name and its version.
    pub fn covers_later_counts(&self) -> bool {
        matches!(self, Self::Source { host: Some(_), .. } | Self::Name(_))
    }
}

impl Policy {
    /// Sets the [derived](Marks::DERIVED) marks of a job's counts. Call this before
    /// [`Record::verdict`], and again whenever the record or the policy changes.
    pub fn mark(&self, plan_hash: u128, job: u64, record: &mut Record) {
        let is_sampled = self.audit > 0.0 && audit_draw(plan_hash, job) < self.audit;

        for count in &mut record.0 {
            let is_doubted = self.doubts_covering(job, count).next().is_some();
            let has_doubted_source = self
                .doubts_covering(job, count)
                .any(|subject| subject.includes_source(&count.source));
            let is_audited = self.needs_audit(count.marks, is_sampled);

            count.marks.set(Marks::DOUBTED, is_doubted);
            count.marks.set(Marks::SOURCE_DOUBTED, has_doubted_source);
            count.marks.set(Marks::AUDITED, is_audited);
        }
    }

    /// The subjects of the open doubts that cover `count`. A count is exempt from the doubts that it
    /// lists as [`after`](JobCount::after).
    fn doubts_covering(&self, job: u64, count: &JobCount) -> impl Iterator<Item = &Subject> {
        self.open_doubts()
            .filter(|(id, _)| !count.after.contains(id))
            .map(|(_, subject)| subject)
            .filter(move |subject| subject.includes(job, &count.source))
    }

    /// Whether a count with these marks needs a second count. `is_sampled` says that its job is in the
    /// audit share.
    fn needs_audit(&self, marks: Marks, is_sampled: bool) -> bool {
        let audits_every_job = self.audit >= 1.0;
        let sample_applies = self.audits_old_counts || !marks.contains(Marks::OLD);
        let checks_new_host = self.audit > 0.0 && marks.contains(Marks::FIRST);
        let chosen_by_old_release = marks.contains(Marks::DUE);

        audits_every_job
            || (is_sampled && sample_applies)
            || checks_new_host
            || chosen_by_old_release
    }
}

/// A pseudo-random number in `0.0..1.0`, which is the same for a job in every run of the plan. Audits
/// look for faulty machines and not for cheats, so a predictable choice does no harm.
fn audit_draw(plan_hash: u128, job: u64) -> f64 {
    let top_32_bits = hash_of(&plan_hash.to_be_bytes(), job.into()) >> 96;
    top_32_bits as f64 / 2f64.powi(32)
}
