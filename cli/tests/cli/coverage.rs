//! `explain --job all`, and the checker in C that proves from it that the jobs cover the board once.

use std::collections::BTreeMap;

use nqueens_search::{Board, Method, Plan};

use crate::checker::Checker;
use crate::support::run;

fn listing(args: &[&str]) -> String {
    run(&[&["explain", "--job", "all"], args].concat())
        .ok()
        .to_owned()
}

/// The words of a line after its keyword.
fn values(line: &str) -> impl Iterator<Item = &str> {
    line.split(' ').skip(1)
}

fn hex(set: &str) -> u32 {
    u32::from_str_radix(set, 16).unwrap()
}

/// A pivot and the members of its two stars.
type Sets = (u32, Vec<u32>, Vec<u32>);

/// Each job's blocks, as `docs/stars.md` says to read them.
fn blocks_by_job(listing: &str) -> BTreeMap<u64, Vec<Sets>> {
    let mut latest: BTreeMap<&str, Vec<Vec<u32>>> = BTreeMap::new();
    let mut jobs: BTreeMap<u64, Vec<Sets>> = BTreeMap::new();
    for line in listing.lines().skip(2) {
        let keyword = line.split(' ').next().unwrap();
        if keyword != "job" {
            latest.insert(
                keyword,
                values(line)
                    .map(|sets| sets.split(',').map(hex).collect())
                    .collect(),
            );
            continue;
        }
        let blocks = jobs
            .entry(values(line).next().unwrap().parse().unwrap())
            .or_default();
        for (white, black) in values(line).filter_map(|block| block.split_once(',')) {
            let white = &latest["white"][white.parse::<usize>().unwrap()];
            let black = &latest["black"][black.parse::<usize>().unwrap()];
            blocks.extend(
                latest["pivot"]
                    .iter()
                    .map(|pivot| (pivot[0], white.clone(), black.clone())),
            );
        }
    }
    jobs
}

#[test]
fn the_listing_of_all_jobs_has_the_blocks_of_each() {
    for (n, jobs) in [
        (2, 1),
        (9, 2),
        (14, 1),
        (15, 46),
        (16, 7),
        (17, 500),
        (18, 5000),
    ] {
        let plan = Plan::with_jobs(Board::full(n).unwrap(), Method::Stars, jobs).unwrap();
        let listed = blocks_by_job(&listing(&[&n.to_string(), "--jobs", &jobs.to_string()]));
        assert!(listed.keys().copied().eq(0..plan.len()));

        for (id, blocks) in listed {
            let job = plan.job(id).unwrap();
            let own = job
                .blocks()
                .unwrap()
                .map(|block| (block.pivot, block.white, block.black));
            assert!(own.eq(blocks), "n = {n}, job {id}");
        }
    }
}

#[test]
fn the_checker_accepts_real_plans() {
    let checker = Checker::compile("check-cover");
    for n in 1..=22 {
        let jobs = Plan::new(Board::full(n).unwrap(), Method::Stars).len();
        let verdict = checker.check(&listing(&[&n.to_string()]));
        assert!(
            verdict.ok().starts_with(&format!("n {n} jobs {jobs} ")),
            "{verdict:?}"
        );
    }

    for jobs in ["1", "2", "1000000"] {
        for n in ["16", "17"] {
            checker.check(&listing(&[n, "--jobs", jobs])).ok();
        }
    }

    let clean = listing(&["13"]);
    let saved = format!("# mine\r\n\r\n{}\r\n", clean.replace('\n', " \r\n"));
    assert_eq!(checker.check(&saved).ok(), checker.check(&clean).ok());
}

/// The listing with its last line of this kind changed.
fn with_last(listing: &str, keyword: &str, change: impl Fn(&str) -> String) -> String {
    let mut lines: Vec<String> = listing.lines().map(String::from).collect();
    let line = lines
        .iter_mut()
        .rfind(|line| line.starts_with(keyword) && values(line).count() > 0)
        .unwrap();
    *line = change(line);
    lines.join("\n")
}

fn without_last_set(line: &str) -> String {
    line[..line.rfind([' ', ',']).unwrap()].into()
}

/// The listing without the blocks of some pivots. Their jobs stay, so that the missing pivots are the only fault.
fn without_pivots(listing: &str, is_dropped: impl Fn(u32) -> bool) -> String {
    let mut dropping = false;
    let mut lines = Vec::new();
    for line in listing.lines() {
        if line.starts_with("pivot") {
            dropping = is_dropped(hex(values(line).next().unwrap()));
        }
        match line.split(' ').next().unwrap() {
            "pivot" if dropping => {}
            "job" if dropping => lines.push(format!("job {}", values(line).next().unwrap())),
            _ => lines.push(line.to_owned()),
        }
    }
    lines.join("\n")
}

#[test]
fn the_checker_rejects_each_kind_of_fault() {
    let checker = Checker::compile("check-cover");
    for n in ["16", "17"] {
        let sound = listing(&[n, "--jobs", "9"]);
        checker.check(&sound).ok();
        let lines = sound.lines().filter(|line| line.starts_with("pivot"));
        let pivots: Vec<u32> = lines
            .map(|line| hex(values(line).next().unwrap()))
            .collect();
        let last_block = sound.rsplit(' ').next().unwrap();
        for (faulty, cause) in [
            (sound.rsplit_once(' ').unwrap().0.to_owned(), "in no job"),
            (format!("{sound} {last_block}"), "listed twice"),
            (format!("{sound}\njob 0 {last_block}"), "listed twice"),
            (format!("{sound} 999,0"), "unknown star"),
            (without_pivots(&sound, |pivot| pivot == pivots[3]), "of its"),
            (
                format!("{sound}{}", &sound[sound.rfind("\npivot").unwrap()..]),
                "listed twice",
            ),
            (with_last(&sound, "white", without_last_set), "white stars"),
            (with_last(&sound, "black", without_last_set), "black stars"),
            (
                with_last(&sound, "white", |line| format!("{line},0")),
                "white stars",
            ),
            (
                with_last(&sound, "black", |line| {
                    format!("{line} {}", values(line).next().unwrap())
                }),
                "twice",
            ),
            (sound.replace("\njobs 9\n", "\njobs 10\n"), "job 9"),
            (sound.replace("\njobs 9\n", "\njobs 8\n"), "no job 8"),
        ] {
            checker.check(&faulty).fails(1, cause);
        }

        let mut classes: Vec<u32> = pivots.iter().map(|pivot| pivot.count_ones()).collect();
        classes.dedup();
        for class in classes {
            let faulty = without_pivots(&sound, |pivot| pivot.count_ones() == class);
            checker
                .check(&faulty)
                .fails(1, &format!("class {class} is missing"));
        }
    }
}

#[test]
fn the_checker_holds_an_odd_board_to_its_order_of_black_stars() {
    let checker = Checker::compile("check-cover");
    let sound = listing(&["17", "--jobs", "1"]);
    let black = sound
        .lines()
        .find(|line| line.starts_with("black") && values(line).count() > 1)
        .unwrap();
    let (before, class) = sound.split_once(black).unwrap();
    // The last pivot of a class meets only the last star.
    let (class, after) = class.split_once("\nwhite").unwrap();
    checker
        .check(&format!("{before}{black}{class} 0,0\nwhite{after}"))
        .fails(1, "must not meet");

    let (others, last) = class.rsplit_once("\npivot").unwrap();
    let twice = format!("{before}{black}{others}\n{black}\npivot{last}\nwhite{after}");
    checker.check(&twice).fails(1, "two lists");
}

#[test]
fn the_checker_refuses_a_malformed_listing() {
    let checker = Checker::compile("check-cover");
    for (listing, cause) in [
        ("", "expected `n`"),
        ("{\"n\":9}\n", "line 1: expected a word"),
        ("n 33\n", "1 to 32"),
        (
            "n 9\npivot 28 white 45 black a\n",
            "line 2: expected `jobs`",
        ),
        ("n 9\njobs 1\njob 0\n", "is missing"),
        ("n 9\njobs 1\njob 0 0,0\n", "before its pivot"),
        ("n 9\njobs 1\njob 0 7\n", "two numbers"),
        ("n 9\njobs 1\njob 99999999999999999999\n", "too large"),
        ("n 9\njobs 1\nwhite 2\n", "even lines"),
        ("n 9\njobs 1\npivot 28\n", "no white stars"),
        ("n 9\njobs 1\nblocks\n", "line 3: expected `white`"),
    ] {
        checker.check(listing).fails(1, cause);
    }
}
