//! Merging ledgers: the union of their counts, and the files that are refused.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::*;

fn merge(files: &[impl AsRef<str>]) -> Result<(String, Merged), String> {
    let mut merger = Merger::default();
    for file in files {
        merger
            .add(file.as_ref().as_bytes())
            .map_err(|error| error.to_string())?;
    }

    let mut file = String::new();
    let merged = merger.write(|lines| {
        file.push_str(lines);
        Ok(())
    });
    Ok((file, merged.unwrap()))
}

/// These entries as a run of another id, counted on another host.
fn at_site(site: &str, (run, entries): &(RunHeader, Vec<Entry>)) -> (RunHeader, Vec<Entry>) {
    let source = on_host(site, site);
    let entries = entries.iter().map(|entry| Entry {
        source: source.clone(),
        ..entry.clone()
    });
    (
        RunHeader {
            id: site.into(),
            ..run.clone()
        },
        entries.collect(),
    )
}

#[test]
fn a_ledger_merged_with_itself_is_itself() {
    assert_eq!(
        records(merge(&[FIXTURE, FIXTURE]).unwrap().0),
        records(FIXTURE)
    );
    let file = eventful_ledger();
    assert_eq!(merge(&[&file, &file]).unwrap().0, file);
    assert_eq!(merge(&[file.repeat(2)]).unwrap().0, file, "as after `cat`");
}

#[test]
fn any_split_in_any_order_gives_the_whole_again() {
    let run = header(Board::full(28).unwrap(), 1_000_000);
    let whole: Vec<_> = (0..300)
        .map(|index| entry(index * 3331, index.into()))
        .collect();
    let mut random = StdRng::seed_from_u64(1);
    for size in [300, 170, 100] {
        let mut entries = whole.clone();
        entries.shuffle(&mut random);
        let parts: Vec<_> = entries
            .chunks(size)
            .map(|part| csv(&(run.clone(), part.to_vec())))
            .collect();
        assert_eq!(merge(&parts).unwrap().0, csv(&(run.clone(), whole.clone())));
    }
}

#[test]
fn two_sites_confirm_each_other_and_a_difference_is_a_conflict() {
    let east = at_site("east", &finished_run());
    let mut west = at_site("west", &finished_run());
    let (file, merged) = merge(&[csv(&east), csv(&west)]).unwrap();
    assert_eq!(
        (merged.survey.confirmed, merged.survey.total),
        (12, Some(Count(724)))
    );
    assert_eq!(
        read(file).unwrap().survey().hash,
        read(csv(&east)).unwrap().survey().hash
    );
    assert_eq!(
        merged.header.id,
        merge(&[csv(&west), csv(&east)]).unwrap().1.header.id
    );

    west.1[4].count += 8;
    let (file, merged) = merge(&[csv(&east), csv(&west)]).unwrap();
    assert_eq!(merged.survey.total, None);
    assert_eq!(faults(&file), [(FaultKind::Conflict, Some(19), Some(4))]);
    assert_eq!(fault_keys(&merged.survey), faults(&file));

    let conflict = fault_message(&file, 0);
    for (_, entries) in [east, west] {
        assert!(
            conflict.contains(&format!(" {}", entries[4].count)),
            "{conflict}"
        );
    }
}

#[test]
fn one_host_confirms_nothing_by_being_merged_with_itself() {
    let first = at_site("east", &finished_run());
    let again = (
        RunHeader {
            id: "again".into(),
            ..first.0.clone()
        },
        first.1.clone(),
    );
    assert_eq!(
        merge(&[csv(&first), csv(&again)])
            .unwrap()
            .1
            .survey
            .confirmed,
        0
    );
}

#[test]
fn a_name_that_one_ledger_shuts_out_is_doubted_in_all() {
    let mut east = at_site("east", &finished_run());
    let mut west = at_site("west", &finished_run());
    east.1[4].count += 8;
    west.0.policy.shut_out("east");
    west.1.pop();
    for files in [[csv(&east), csv(&west)], [csv(&west), csv(&east)]] {
        let (file, merged) = merge(&files).unwrap();
        assert_eq!(faults(&file), [(FaultKind::ShutOut, Some(27), Some(11))]);
        assert!(
            merged
                .survey
                .incidents
                .iter()
                .any(|incident| incident.contains("job 4") && incident.contains("east"))
        );
    }
}

#[test]
fn other_plans_and_altered_lines_are_refused_with_the_cause() {
    let (run, entries) = finished_run();
    let good = csv(&(run.clone(), entries));
    for (file, cause) in [
        (header_only(header(Board::full(11).unwrap(), 12)), "n is 11"),
        (
            header_only(header(run.board.with_blocked(0, 0).unwrap(), 2)),
            "0x3fe",
        ),
        (
            header_only(RunHeader {
                method: Method::Join,
                jobs: 2,
                ..run.clone()
            }),
            "join",
        ),
        (header_only(RunHeader { jobs: 11, ..run }), "jobs is 11"),
        (with_cell(&good, 5, 1, "9"), "line 20"),
    ] {
        let refusal = merge(&[&good, &file]).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

/// Splits a ledger into one with job 0, and one with all the other jobs.
fn split_after_job_0(file: &str) -> [String; 2] {
    let (head, rows) = file.split_at(file.find("\n0,").unwrap() + 1);
    let (first, rest) = rows.split_at(rows.find("\n1,").unwrap() + 1);
    [format!("{head}{first}"), format!("{head}{rest}")]
}

#[test]
fn the_balance_is_checked_once_the_parts_are_together() {
    let whole = stars_csv(|_| ());
    let parts = split_after_job_0(&whole);
    assert_eq!(merge(&parts[..1]).unwrap().1.checks, []);

    let (file, merged) = merge(&parts).unwrap();
    assert_eq!(outcomes(&merged.checks), [CheckOutcome::Passed; 2]);
    assert_eq!(file, whole);

    let (_, merged) = merge(&split_after_job_0(&unbalanced_stars_csv())).unwrap();
    assert_eq!(merged.survey.total, None);
    assert_eq!(
        fault_keys(&merged.survey),
        [(FaultKind::Unbalanced, None, None)]
    );
}
