//! `explain`, and the checker in C that reads its listings.

use std::fs;
use std::path::PathBuf;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::checker::Checker;
use crate::support::*;

/// An exported ledger in a temporary file.
struct Ledger {
    file: PathBuf,
    text: String,
    _dir: TempDir,
}

impl Ledger {
    fn counted(plan: &[&str]) -> Self {
        let dir = tempdir().unwrap();
        let state = dir.path().join("state");
        run(&[&["count", "--state", arg(&state)], plan].concat()).ok();
        Self::new(run(&["export", "--state", arg(&state)]).ok(), dir)
    }

    fn not_begun(plan: &[&str]) -> Self {
        let dir = tempdir().unwrap();
        let coordinator = Coordinator::start(&dir.path().join("state"), plan);
        Self::new(coordinator.run(&["export"]).ok(), dir)
    }

    fn new(text: &str, dir: TempDir) -> Self {
        let file = dir.path().join("ledger.csv");
        let text = format!("{text}\n");
        fs::write(&file, &text).unwrap();
        Self {
            file,
            text,
            _dir: dir,
        }
    }

    /// The job, count and balance of each line of the ledger.
    fn rows(&self) -> Vec<[&str; 3]> {
        let lines = self.text.lines().filter(|line| !line.starts_with('#'));
        let mut rows = lines.map(|line| line.split(',').collect::<Vec<_>>());
        let names = rows.next().unwrap();
        let columns =
            ["job", "count", "balance"].map(|column| names.iter().position(|&name| name == column));
        rows.map(|row| columns.map(|column| row[column.unwrap()]))
            .collect()
    }

    fn explain(&self, args: &[&str]) -> Finished {
        run(&[&["explain", arg(&self.file)], args].concat())
    }
}

#[test]
fn the_checker_gets_every_line_of_small_ledgers_and_their_totals() {
    let checker = Checker::compile("check-job");
    let mut nonzero_balances = 0;
    for n in [1, 2, 3, 4, 7, 8, 12, 13] {
        let ledger = Ledger::counted(&[&n.to_string(), "--method", "stars", "--jobs", "7"]);
        let mut sum = 0;
        for [job, count, balance] in ledger.rows() {
            let listing = ledger.explain(&["--job", job]).stdout;
            let figures = format!("count {count} balance {balance}");
            assert_eq!(checker.check(&listing).ok(), figures, "{listing}");
            assert!(
                listing.contains(&format!("\n# ledger: {figures}\n")),
                "{listing}"
            );
            sum += count.parse::<u64>().unwrap();
            nonzero_balances += usize::from(balance != "b0000000000000000");
        }
        assert_eq!(sum.to_string(), total(n));
    }
    assert!(nonzero_balances > 0, "every balance was 0");
}

#[test]
fn the_checker_agrees_on_single_jobs_of_larger_boards() {
    const JOBS: u64 = 10_000;
    let checker = Checker::compile("check-job");
    let mut counter = Counter::new(Kernel::best()).unwrap();
    for n in [20, 21] {
        let ledger = Ledger::not_begun(&[
            &n.to_string(),
            "--method",
            "stars",
            "--jobs",
            &JOBS.to_string(),
        ]);
        let plan = Plan::with_jobs(Board::full(n).unwrap(), Method::Stars, JOBS).unwrap();
        let mut solutions = 0;
        for (id, job) in plan.jobs().enumerate().take(5) {
            let tally = counter.tally(&job, &Control::default()).unwrap();
            let listing = ledger.explain(&["--job", &id.to_string()]).stdout;
            assert!(listing.contains("no count"), "{listing}");

            let figures = format!(
                "count {} balance b{:016x}",
                tally.count,
                tally.balance.unwrap()
            );
            assert_eq!(checker.check(&listing).ok(), figures, "{listing}");
            solutions += tally.count;
        }
        assert!(solutions > 0);
    }
}

#[test]
fn the_checker_refuses_a_malformed_listing() {
    let checker = Checker::compile("check-job");
    let clean = checker.check("n 9\npivot 28 white 45 141 black a 22\n");
    assert_eq!(
        checker
            .check("# a\r\n\r\n n\t9\r\npivot 28 white 45  141 black A 22 ")
            .ok(),
        clean.ok()
    );

    for (listing, cause) in [
        ("", "empty"),
        ("{\"n\":9}\n", "line 1: expected `n N`"),
        ("n 33\n", "1 to 32"),
        ("n -9\n", "decimal"),
        ("n 9\nn 9\n", "line 2: a block is"),
        (&"#".repeat(2000), "too long"),
        ("n 9\npivot 28 white 45\n", "a block is"),
        ("n 9\npivot 28 white black a\n", "star's member"),
        ("n 9\npivot 0x28 white 45 black a\n", "expected the pivot"),
        (
            "n 9\npivot 10000000000000028 white 45 black a\n",
            "odd columns",
        ),
        ("n 9\npivot 28 white 405 black a\n", "even rows"),
        ("n 9\npivot 28 white 5 black a\n", "size"),
        ("n 9\npivot 28 white 45 45 black a\n", "distinct"),
        (
            "n 9\npivot 28 white 45 black a black 22\n",
            "one black star",
        ),
        (
            "n 13\npivot 2 white 5 11 14 41 44 50 101 104 110 140 401 404 410 440 500 1001 1004\n",
            "at most 16",
        ),
    ] {
        checker.check(listing).fails(1, cause);
    }
}

fn star_as_text(star: &Value) -> String {
    let members = star.as_array().unwrap().iter();
    let members: Vec<_> = members.map(|set| set.as_str().unwrap()).collect();
    members.join(" ")
}

#[test]
fn json_holds_what_the_text_does() {
    let ledger = Ledger::counted(&["11", "--method", "stars", "--jobs", "5"]);
    let [job, count, balance] = ledger.rows()[2];
    let listing = ledger.explain(&["--job", job, "--json"]).json();
    assert_eq!(listing["n"], json!(11));
    assert_eq!(listing["job"].to_string(), job);
    assert_eq!(
        listing["ledger"],
        json!({ "count": count, "balance": balance, "status": "counted", "rivals": [] })
    );

    let lines = listing["blocks"].as_array().unwrap().iter().map(|block| {
        format!(
            "pivot {} white {} black {}",
            block["pivot"].as_str().unwrap(),
            star_as_text(&block["white"]),
            star_as_text(&block["black"])
        )
    });
    let text = ledger.explain(&["--job", job]);
    assert_eq!(
        text.ok().split_once("\nn 11\n").unwrap().1,
        lines.collect::<Vec<_>>().join("\n")
    );
}

#[test]
fn an_altered_count_is_refused() {
    let ledger = Ledger::counted(&["9", "--method", "stars", "--jobs", "1"]);
    fs::write(&ledger.file, ledger.text.replace("\n0,352,", "\n0,360,")).unwrap();
    ledger.explain(&["--job", "0"]).fails(1, "check value");
}

#[test]
fn another_method_or_a_job_out_of_range_is_refused() {
    let join = Ledger::counted(&["9", "--method", "join"]);
    join.explain(&["--job", "0"]).fails(1, "of join");

    let stars = Ledger::counted(&["11", "--method", "stars", "--jobs", "5"]);
    stars.explain(&["--job", "5"]).fails(2, "0 to 4");
}

fn explain_n_14(options: &[&str], job: &str) -> Finished {
    run(&[&["explain", "14", "--job", job], options].concat())
}

#[test]
fn a_size_names_the_plan_that_a_run_of_it_gets() {
    for jobs in [&[][..], &["--jobs", "5"]] {
        let ledger = Ledger::not_begun(&[&["14", "--method", "stars"], jobs].concat());

        assert_eq!(
            explain_n_14(jobs, "all").ok(),
            ledger.explain(&["--job", "all"]).ok()
        );
        assert!(
            ledger
                .explain(&["--job", "3"])
                .ok()
                .ends_with(&format!("\n{}", explain_n_14(jobs, "3").ok()))
        );
        ledger
            .explain(&["--job", "all", "--jobs", "5"])
            .fails(2, "--jobs");
    }
    run(&["explain", "33", "--job", "all"]).fails(2, "1 to 32");
    run(&["explain", "9", "--job", "3"]).fails(2, "no job 3");
    run(&["explain", "9", "--job", "every"]).fails(2, "or all");
    run(&["explain", "9", "--job", "all", "--json"]).fails(2, "--json");
}
