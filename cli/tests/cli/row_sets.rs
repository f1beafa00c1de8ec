//! `verify` of pnqueens' files, which are made here from listed solutions.

use std::collections::BTreeMap;
use std::fs;

use nqueens_search::{Board, solutions};
use serde_json::{Value, json};

use crate::support::{Finished, arg, run, total};

/// For each solution, a mask of the rows whose queen is on a white square.
fn masks(n: usize) -> Vec<u32> {
    let mut masks = Vec::new();
    for columns in solutions(&Board::full(n).unwrap()) {
        let white_rows = (0..n).filter(|&row| (row + columns[row]).is_multiple_of(2));
        masks.push(white_rows.map(|row| 1u32 << row).sum());
    }
    masks
}

/// The file that pnqueens would write: a line for each row set that is the least of its symmetric images.
fn row_sets(n: usize) -> String {
    let solutions = masks(n);
    let all = (1u32 << n) - 1;
    let mut file = format!(
        "# pnqueens n={n} stride=1 phase=0\nn,rowset_hex,weight,count,even_leaves,odd_leaves\n"
    );
    for mask in 0..=all {
        let [even, odd] =
            [0x5555_5555, 0xaaaa_aaaa].map(|rows| (mask & rows).count_ones() as usize);
        let mut orbit = vec![mask, mask.reverse_bits() >> (32 - n)];
        if n.is_multiple_of(2) {
            orbit.extend([all - orbit[0], all - orbit[1]]);
        }
        orbit.sort_unstable();
        orbit.dedup();
        if even == odd + n % 2 && mask == orbit[0] {
            let count = solutions
                .iter()
                .filter(|&&white_rows| white_rows == mask)
                .count();
            file += &format!("{n},{mask:08x},{},{count},1,1\n", orbit.len());
        }
    }
    file
}

fn verify(text: &str, args: &[&str]) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    run(&[&["verify", arg(file.path())], args].concat())
}

/// The expected `by_crowded_colour`: the solutions, by the number of queens on the colour that has more.
fn by_colour(n: usize) -> Value {
    let mut table = BTreeMap::<usize, u64>::new();
    for white in masks(n).into_iter().map(|mask| mask.count_ones() as usize) {
        *table.entry(white.max(n - white)).or_default() += 1;
    }
    table
        .into_iter()
        .map(|(queens, count)| (queens.to_string(), json!(count.to_string())))
        .collect()
}

#[test]
fn a_sound_file_gives_its_total_and_survives_a_whole_recount() {
    for n in [1, 8, 9, 10] {
        let report = verify(&row_sets(n), &["--recount", "1000", "--json"]).json();
        assert_eq!(report["total"], total(n));
        assert_eq!(report["by_crowded_colour"], by_colour(n));
        assert_eq!(
            report["recount"]["row_sets"].as_array().unwrap().len(),
            row_sets(n).lines().count() - 2
        );
    }
    assert!(verify(&row_sets(8), &[]).ok().ends_with("total    92"));
}

#[test]
fn each_fault_is_named_and_leaves_no_total() {
    let sound = row_sets(9);
    let line = sound
        .lines()
        .skip(2)
        .find(|line| line.split(',').nth(3) != Some("0"))
        .unwrap();
    let [_, mask, weight, count, ..] = line.split(',').collect::<Vec<_>>()[..] else {
        unreachable!()
    };

    for (replacement, cause) in [
        (String::new(), format!("{mask} is missing")),
        (
            format!("{line}\n9,{mask},{weight},400,1,1"),
            format!("{mask} is repeated"),
        ),
        (
            format!("9,{mask},4,{count},1,1"),
            format!("4, not {weight}"),
        ),
        (
            format!("{line}\n9,00000002,2,0,1,1"),
            "00000002 is not".into(),
        ),
        (format!("{line}\n8,0000000f,2,0,1,1"), "n = 8".into()),
        (format!("9,{mask},{weight},1E+3,1,1"), "digits".into()),
        (
            format!("9,{mask},{weight},400,1,1"),
            format!("{mask} is wrong: the ledger says 400, and a recount {count}"),
        ),
    ] {
        let refused = verify(&sound.replace(line, &replacement), &["--recount", "1000"]);
        assert_eq!(refused.code, Some(1), "{cause}: {refused:?}");
        assert!(refused.stdout.contains(&cause), "{cause}: {refused:?}");
        assert!(!refused.stdout.contains("\ntotal"), "{refused:?}");
    }

    let repeated = sound.replace(line, &format!("{line}\n{line}"));
    assert!(
        verify(&repeated, &[]).ok().ends_with("total    352"),
        "an equal repeat"
    );
}

#[test]
fn a_ledger_of_stars_is_broken_down_in_the_same_way() {
    for n in [12, 13] {
        let state = tempfile::tempdir().unwrap();
        run(&[
            "count",
            &n.to_string(),
            "--method",
            "stars",
            "--jobs",
            "5000",
            "--state",
            arg(state.path()),
        ])
        .ok();
        let ledger = run(&["export", "--state", arg(state.path())]);
        assert_eq!(
            verify(ledger.ok(), &["--json"]).json()["by_crowded_colour"],
            by_colour(n)
        );
    }
}
