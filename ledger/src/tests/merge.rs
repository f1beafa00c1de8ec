use rand::seq::SliceRandom;

use super::*;

fn merge(files: &[impl AsRef<str>]) -> Result<(String, Merged), String> {
    let mut merger = Merger::default();
    files
        .iter()
        .try_for_each(|file| merger.add(file.as_ref().as_bytes()))
        .map_err(|error| error.to_string())?;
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
    let (east, mut west) = (
        at_site("east", &finished_run()),
        at_site("west", &finished_run()),
    );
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
    let conflict = merged.survey.faults.summary().unwrap();
    let has_count =
        |site: &(RunHeader, Vec<Entry>)| conflict.contains(&format!(" {}", site.1[4].count));
    assert!(
        conflict.starts_with("line 19: job 4 has an open conflict: ")
            && has_count(&east)
            && has_count(&west)
    );
    assert_eq!(merged.survey.total, None);
    assert_eq!(faults(&file), [conflict]);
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
    let (mut east, mut west) = (
        at_site("east", &finished_run()),
        at_site("west", &finished_run()),
    );
    east.1[4].count += 8;
    west.0.policy.shut_out("east");
    west.1.pop();
    for files in [[csv(&east), csv(&west)], [csv(&west), csv(&east)]] {
        let (file, merged) = merge(&files).unwrap();
        assert_eq!(
            faults(&file),
            ["line 27: job 11 was counted only by a name that is shut out"]
        );
        assert!(
            merged
                .survey
                .incidents
                .iter()
                .any(|incident| incident.starts_with("job 4: host east counted"))
        );
    }
}

#[test]
fn other_plans_and_altered_lines_are_refused_with_the_cause() {
    let (run, entries) = finished_run();
    let good = csv(&(run.clone(), entries));
    let only = |run| csv(&(run, Vec::new()));
    for (file, cause) in [
        (
            only(header(Board::full(11).unwrap(), 12)),
            "its n is 11, not 10",
        ),
        (
            only(header(run.board.with_blocked(0, 0).unwrap(), 2)),
            "its board is 0x3fe",
        ),
        (
            only(RunHeader {
                method: Method::Join,
                jobs: 2,
                ..run.clone()
            }),
            "its method is join, not dfs",
        ),
        (
            only(RunHeader { jobs: 11, ..run }),
            "its number of jobs is 11, not 12",
        ),
        (with_cell(&good, 5, 1, "9"), "line 20: job 5 is altered"),
    ] {
        let refusal = merge(&[&good, &file]).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn the_balance_is_checked_once_the_parts_are_together() {
    let halves = |file: String| {
        let (head, rows) = file.split_at(file.find("\n0,").unwrap() + 1);
        let (first, second) = rows.split_at(rows.find("\n1,").unwrap() + 1);
        [first, second].map(|rows| format!("{head}{rows}"))
    };
    let sound = halves(stars_csv(|_| ()));
    assert_eq!(merge(&sound[..1]).unwrap().1.checks, []);
    let (file, merged) = merge(&sound).unwrap();
    assert_eq!(
        merged
            .checks
            .iter()
            .map(|check| check.outcome)
            .collect::<Vec<_>>(),
        [CheckOutcome::Passed; 2]
    );
    assert_eq!(file, stars_csv(|_| ()));

    let flipped =
        stars_csv(|records| records[0].tally.balance = records[0].tally.balance.map(|it| it ^ 1));
    let survey = merge(&halves(flipped)).unwrap().1.survey;
    assert!(
        survey.total.is_none() && survey.faults.summary().unwrap().contains("(class "),
        "{survey:?}"
    );
}
