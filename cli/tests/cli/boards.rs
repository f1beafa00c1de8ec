//! The board options, and the commands that show boards or measure the search.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Finished, Process, arg, nqueens, run, total, words};

#[test]
fn solve_prints_the_first_solution() {
    assert_eq!(run(&words("solve 4")).ok(), ".Q..\n...Q\nQ...\n..Q.");
    assert_eq!(
        run(&words("solve --format columns")).ok(),
        "0 4 7 5 2 6 1 3"
    );

    let narrowed = run(&words("solve 4 --block 0,1 --json"));
    assert_eq!(
        narrowed.json(),
        json!({ "n": 4, "first": true, "columns": [2, 0, 3, 1] })
    );
    assert_eq!(
        run(&words("solve 32 --format columns")).ok(),
        "0 2 4 1 3 8 10 12 14 5 17 23 25 29 24 30 27 31 26 28 15 18 9 7 16 11 20 6 13 22 19 21"
    );
}

#[test]
fn queens_are_red_where_colours_are_on() {
    let coloured = Process::spawn(nqueens(&["solve", "1"]).env("CLICOLOR_FORCE", "1")).finish();
    assert_eq!(coloured.ok(), "\x1b[31mQ\x1b[0m");
}

#[test]
fn pictures_show_given_queens_and_blocked_squares() {
    for command in ["solve", "list"] {
        let line = format!("{command} 4 --queen 1,3 --block 3,0 --format");
        let picture = run(&words(&format!("{line} svg")));
        let marks = Vec::from_iter(picture.ok().lines().filter(|line| line.contains(" class=")));
        assert_eq!(marks.len(), 2, "{picture:?}");
        assert!(
            picture.ok().contains(r##"<use href="#marks"/>"##),
            "{picture:?}"
        );
        assert!(marks[0].contains(r#""given" cx="3.5" cy="1.5""#));
        assert!(marks[1].contains(r#""blocked" d="M0.2 3.2"#));

        let grid = format!("{line} grid");
        assert_eq!(run(&words(&grid)).ok(), ".Q..\n...Q\nQ...\n..Q.");

        let coloured = Process::spawn(nqueens(&words(&grid)).env("CLICOLOR_FORCE", "1")).finish();
        let blue = Vec::from_iter(coloured.ok().lines().map(|row| row.contains("\x1b[34m")));
        assert_eq!(blue, [false, true, false, false]);
        assert!(
            coloured.ok().lines().last().unwrap().starts_with("x."),
            "{coloured:?}"
        );
    }
}

#[test]
fn a_board_without_a_solution_is_status_1() {
    for line in ["solve 2", "solve 4 --queen 0,0"] {
        run(&words(line)).fails(1, "no solution");
    }

    let for_a_script = run(&words("solve 3 --json"));
    assert_eq!(for_a_script.code, Some(1));
    assert_eq!(for_a_script.stdout, "{\"n\":3,\"columns\":null}\n");
    run(&words("solve --json --board no-such-file")).fails(1, "no-such-file");
    assert_eq!(run(&words("list 3")).ok(), "");
}

#[test]
fn beyond_32_a_solution_is_constructed() {
    let drawn = run(&words("solve 33"));
    assert!(drawn.ok().lines().all(|row| row.len() == 33));
    assert!(drawn.stderr.contains("not the first"));

    let columns: Vec<usize> = run(&words("solve 100004"))
        .ok()
        .split(' ')
        .map(|c| c.parse().unwrap())
        .collect();

    // No two queens share a column, a rising diagonal or a falling diagonal.
    let mut taken: [HashSet<usize>; 3] = Default::default();
    for (row, &column) in columns.iter().enumerate() {
        taken[0].insert(column);
        taken[1].insert(row + column);
        taken[2].insert(100_004 + row - column);
    }
    assert_eq!(taken.map(|lines| lines.len()), [100_004; 3]);
}

#[test]
fn list_streams_in_order() {
    assert_eq!(run(&words("list 4")).ok(), "1 3 0 2\n2 0 3 1");
    assert_eq!(
        run(&words("list 4 --format grid")).ok(),
        ".Q..\n...Q\nQ...\n..Q.\n\n..Q.\nQ...\n...Q\n.Q.."
    );
    assert_eq!(
        run(&words("list 4 --unique --json")).json(),
        json!({ "n": 4, "columns": [1, 3, 0, 2] })
    );
    assert_eq!(run(&words("list 8 --unique")).ok().lines().count(), 12);
    assert_eq!(run(&words("list 20 --limit 3")).ok().lines().count(), 3);
    assert_eq!(
        run(&words("list 8 --unique --format svg"))
            .ok()
            .matches("<use ")
            .count(),
        12 * 8
    );
}

#[test]
fn an_endless_list_ends_quietly_on_a_closed_pipe_and_with_130_on_ctrl_c() {
    for (interrupt, code) in [(false, 0), (true, 130)] {
        let mut child = nqueens(&["list", "24"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.next().unwrap().unwrap().starts_with("0 2 4 1 3 "));
        if interrupt {
            kill_process(Pid::from_child(&child), Signal::INT).unwrap();
            lines.for_each(drop);
        } else {
            drop(lines);
        }
        let ended = child.wait_with_output().unwrap();
        assert_eq!(ended.status.code(), Some(code));
        assert_eq!(ended.stderr, b"");
    }
}

#[test]
fn our_own_output_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("board");
    let expected = run(&words("solve 12 --queen 0,5 --block 1,0 --format columns"));
    for format in ["grid", "columns", "json", "svg"] {
        fs::write(
            &path,
            run(&[
                "solve", "12", "--queen", "0,5", "--block", "1,0", "--format", format,
            ])
            .ok(),
        )
        .unwrap();
        assert_eq!(
            run(&["list", "--board", arg(&path)]).ok(),
            expected.ok(),
            "{format}"
        );

        fs::write(&path, run(&["list", "4", "--format", format]).ok()).unwrap();
        run(&["list", "--board", arg(&path)]).fails(2, ", column ");
    }
}

#[test]
fn a_board_comes_from_stdin_in_any_unicode_encoding_with_a_byte_order_mark() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("board");
    let text = "\u{feff}.x..\r\n....\r\n....\r\n....\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        fs::write(&path, bytes).unwrap();
        let mut command = nqueens(&words("solve --board - --format columns"));
        assert_eq!(
            Process::spawn(command.stdin(fs::File::open(&path).unwrap()))
                .finish()
                .ok(),
            "2 0 3 1"
        );
    }
    run(&["solve", "5", "--board", arg(&path)]).fails(2, "4 rows");

    fs::write(&path, vec![b'.'; 2 << 20]).unwrap();
    run(&["solve", "--board", arg(&path)]).fails(2, "1 MiB");
}

/// Counts a file of `tests/boards`. `line` is the file's name and any options.
fn count_board_file(line: &str) -> Finished {
    let mut command = nqueens(&words(&format!("count --board {line}")));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/boards"));
    Process::spawn(&mut command).finish()
}

#[test]
fn published_shapes_are_counted_or_refused_with_the_way_out() {
    for (line, expected) in [
        ("hash-blocked.txt --blocked-mark #", "25"),
        ("star-blocked.txt --blocked-mark *", "25"),
        ("essence-init.param", "8"),
        ("essence-blocks.param", "25"),
        ("diagonals.param", "4"),
        ("boxed.txt", "1"),
        ("bars.txt", "1"),
        ("trailing-text.txt", "1"),
        ("columns-from-1.txt", "1"),
        ("nested-json.json", "1"),
        ("zeros-for-empty-rows.txt", "3"),
        ("minus-one-for-empty-rows.txt", "3"),
        ("x-is-queen.txt --queen-mark x", "1"),
        ("x-is-queen.txt --blocked-mark x", "34"),
        ("x-is-empty.txt --empty-mark x", "3"),
        ("star-is-queen.txt --queen-mark *", "1"),
        ("ones-and-zeros.txt", "1"),
        ("ones-zeros-and-x.txt", "3"),
        ("numbered-rows.txt", "3"),
        ("trailing-comma.param", "60"),
        ("digit-string.txt", "1"),
    ] {
        assert_eq!(count_board_file(line).ok(), expected, "{line}");
    }
    count_board_file("hash-blocked.txt").fails(2, "line 1, column 3: #");
    count_board_file("star-blocked.txt").fails(2, "--blocked-mark");
    count_board_file("star-is-queen.txt").fails(2, "--queen-mark");
    count_board_file("x-is-queen.txt").fails(2, "--queen-mark x");
    count_board_file("x-is-empty.txt").fails(2, "--empty-mark x");
    count_board_file("x-is-empty.txt --empty-mark x --queen-mark x").fails(2, "only one");
    count_board_file("several-boards.txt --blocked-mark *").fails(2, "line 11, column 1");

    for file in [
        "chess-squares.txt",
        "blocked-facts.lp",
        "blocked-arrays.dzn",
    ] {
        count_board_file(file).fails(2, "no board");
    }
    assert!(
        count_board_file("zeros-for-empty-rows.txt")
            .stderr
            .contains("from 1")
    );
    count_board_file("hole-list.txt").fails(2, "--block ROW,COL");
    count_board_file("size-then-columns.txt").fails(2, "7 --queen 0,2");
    assert_eq!(run(&words("count 7 --queen 0,2")).ok(), "6");
}

fn count_by(method: &str, board: &str) -> Finished {
    run(&words(&format!("count {board} --method {method}")))
}

#[test]
fn both_methods_count_a_narrowed_board() {
    for method in ["auto", "dfs", "join"] {
        assert_eq!(count_by(method, "8 --queen 0,0").ok(), "4");
        assert_eq!(count_by(method, "8 --block 0,0").ok(), "88");
        assert_eq!(count_by(method, "12 --white-rows 0x879").ok(), "35");
        assert_eq!(count_by(method, "12 --white-rows 00000879").ok(), "35");

        let clash = count_by(method, "8 --queen 0,0 --queen 5,2 --queen 3,3");
        assert_eq!(clash.ok(), "0", "{clash:?}");
        assert!(clash.stderr.contains("0,0 and 3,3"), "{clash:?}");
    }
}

#[test]
fn bad_arguments_name_their_cause() {
    for (line, code, cause) in [
        ("solve 0", 2, "1 to 10000000"),
        ("solve 10000001", 2, "1 to 10000000"),
        ("solve 40 --queen 0,0", 2, "empty board"),
        ("solve 101 --format svg", 2, "--format columns"),
        ("solve --queen 8,0", 2, "off the board"),
        ("solve --block -1,0", 2, "0,3"),
        ("solve --board no-such-file", 1, "no-such-file"),
        ("list", 2, "give N"),
        ("list 33", 2, "from 1 to 32"),
        ("list 8 --white-rows 0x100", 2, "n = 8"),
        ("list 8 --white-rows odd", 2, "hex"),
        ("list 8 --blocked-mark #", 2, "--board"),
        ("list 8 --queen-mark *", 2, "--board"),
        ("list --board - --empty-mark ,", 2, "one character"),
        ("list --board - --blocked-mark ##", 2, "one character"),
        ("list 12 --format svg", 2, "--limit"),
        ("tree eight", 2, "from 1 to 32"),
        ("estimate 8 --seconds 0", 2, "number of seconds"),
        ("estimate 8 --seconds nan", 2, "number of seconds"),
    ] {
        run(&words(line)).fails(code, cause);
    }
}

#[test]
fn tree_counts_each_depth_from_the_root() {
    let levels = ["1", "8", "42", "140", "344", "568", "550", "312", "92"];
    let expected = json!({ "n": 8, "levels": levels, "nodes": "2057", "factorial": "40320" });
    assert_eq!(run(&words("tree 8 --json")).json(), expected);
    assert_eq!(run(&words("tree 8 --json --threads 0")).json(), expected);
    assert!(
        run(&words("tree 4"))
            .ok()
            .ends_with("    4      2\n  sum     17\n   4!     24")
    );
}

#[test]
fn an_estimate_that_counts_every_job_is_exact() {
    let estimate = run(&words("estimate 12 --seconds 1000 --json")).json();
    assert_eq!(estimate["exact"], true);
    assert_eq!(
        estimate["total"],
        json!({ "estimate": total(12), "low": total(12), "high": total(12) })
    );
}

#[test]
fn an_estimate_of_the_largest_board_ends_and_says_that_its_sample_is_too_small() {
    for method in ["join", "dfs", "stars"] {
        let estimate = run(&[
            "estimate",
            "32",
            "--seconds",
            "0.1",
            "--threads",
            "1",
            "--method",
            method,
        ]);
        let first_line = estimate.ok().lines().next().unwrap();
        assert!(first_line.starts_with("total"), "{estimate:?}");
        assert!(first_line.contains("too small"), "{estimate:?}");
    }
}

#[test]
fn bench_measures_each_method_on_each_kernel() {
    let speeds = run(&words("bench --seconds 0.05 --threads 1 --json")).json();
    let mut measured = Vec::new();
    for speed in speeds.as_array().unwrap() {
        measured.push(json!([speed["method"], speed["kernel"]]));
    }

    let mut expected = Vec::new();
    for method in ["join", "dfs", "stars"] {
        for kernel in nqueens_search::Kernel::available_for(method.parse().unwrap()) {
            expected.push(json!([method, kernel.name()]));
        }
    }
    assert_eq!(measured, expected, "{speeds}");

    let n = speeds.as_array().unwrap().last().unwrap()["n"]
        .as_u64()
        .unwrap();
    let board = nqueens_search::Board::full(n as usize).unwrap();
    assert_eq!(nqueens_search::Method::best_for(&board).name(), "stars");
}

/// The solutions a second and the seconds that `bench` gives for n = 20, if this much time was enough.
fn bench_n_20(seconds: &str) -> Option<(f64, f64)> {
    let kernel = nqueens_search::Kernel::best().name();
    let line = format!("bench --threads 1 --json --kernel {kernel} --seconds {seconds}");
    let speeds = run(&words(&line)).json();
    let mut of_n_20 = speeds
        .as_array()
        .unwrap()
        .iter()
        .filter(|speed| speed["n"] == 20);
    of_n_20.find_map(|speed| {
        let rate = speed["solutions_per_second"].as_f64()?;
        Some((rate, speed["seconds"].as_f64()?))
    })
}

#[test]
fn bench_gives_a_speed_once_it_has_the_time() {
    // A busy machine may need more time to finish enough jobs.
    let measured = ["0.1", "0.4", "1.6", "6.4", "25"]
        .into_iter()
        .find_map(bench_n_20);

    // However fast the machine is, the two figures multiply to an estimate of the total.
    let (speed, seconds) = measured.expect("a speed");
    let ratio = speed * seconds / total(20).parse::<f64>().unwrap();
    assert!((0.3..3.0).contains(&ratio), "{ratio}");
}
