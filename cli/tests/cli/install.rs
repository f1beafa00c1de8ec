//! What an installed program says about itself: help, version, completions and man pages.

use crate::support::{arg, run};

/// The commands that `--help` lists.
fn commands() -> Vec<String> {
    let help = run(&["--help"]);
    let groups = help.ok().lines().take_while(|line| *line != "Options:");
    let listed = groups.filter(|line| line.starts_with("  ") && !line.starts_with("   "));
    let names: Vec<_> = listed
        .filter_map(|line| line.split_whitespace().next())
        .map(str::to_owned)
        .collect();
    assert!(names.iter().any(|name| name == "worker"), "{help:#?}");
    names
}

#[test]
fn every_command_has_an_example_that_uses_its_own_options() {
    for command in commands() {
        let help = run(&[&command, "--help"]);
        let (options, examples) = help.ok().split_once("\nExample").unwrap_or_default();
        let calls: Vec<_> = examples
            .split(&format!("nqueens {command}"))
            .skip(1)
            .collect();
        assert!(!calls.is_empty(), "{command} has no example");

        for call in calls {
            let call = call.split(['\n', '|', ')']).next().unwrap_or_default();
            for flag in call.split(' ').filter(|word| word.starts_with("--")) {
                assert!(options.contains(flag), "{command} has no {flag}");
            }
        }
    }
}

#[test]
fn each_shell_completes_every_command() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = run(&["completions", shell]);
        for word in commands().iter().map(String::as_str).chain(["token-file"]) {
            assert!(script.ok().contains(word), "{shell} lacks {word}");
        }
    }
    run(&["completions", "cmd"]).fails(2, "bash");
}

#[test]
fn every_command_has_a_man_page() {
    let dir = tempfile::tempdir().unwrap();
    run(&["man-pages", arg(dir.path())]).ok();
    for command in commands() {
        let page =
            std::fs::read_to_string(dir.path().join(format!("nqueens-{command}.1"))).unwrap();
        assert!(page.contains("Example"), "{page}");
    }
}

#[test]
fn the_version_is_the_package_s() {
    assert_eq!(
        run(&["--version"]).ok().split(' ').nth(1),
        Some(env!("CARGO_PKG_VERSION"))
    );
}
