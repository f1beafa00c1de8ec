//! The list of commands in `nqueens --help`, grouped by what they are for. clap has only one group.

use clap::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Count", &["count", "checkpoints"]),
    ("Count on a cluster", &["coordinator", "worker", "slurm"]),
    ("Watch", &["status", "wait"]),
    (
        "Steer",
        &["submit", "pause", "resume", "cancel", "recount", "readmit"],
    ),
    (
        "Keep and check a ledger",
        &["export", "import", "merge", "verify", "explain"],
    ),
    ("Explore a board", &["solve", "list", "tree", "estimate"]),
    ("Set up", &["bench", "completions"]),
];

/// Replaces the command's list of subcommands with the groups.
pub fn grouped(command: Command) -> Command {
    let style = command.get_styles().get_header();
    let groups = GROUPS
        .map(|(heading, names)| render_group(&command, heading, names))
        .concat();

    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}{style}Options:{style:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}

/// Renders one group as the only subcommands of a dummy command, so that clap lays it out and wraps it.
fn render_group(command: &Command, heading: &str, names: &[&str]) -> String {
    let members = names
        .iter()
        .filter_map(|name| command.find_subcommand(name))
        .enumerate();
    let mut group = Command::new("group")
        .disable_help_subcommand(true)
        .subcommands(members.map(|(order, member)| member.clone().display_order(order)))
        .help_template("{subcommands}");

    let style = command.get_styles().get_header();
    format!(
        "{style}{heading}:{style:#}\n{}\n",
        group.render_help().ansi()
    )
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_listed_in_one_group() {
        let mut command = grouped(crate::Cli::command());
        let shown = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        let names: Vec<_> = shown.map(|command| command.get_name().to_owned()).collect();
        let help = command.render_help().to_string();
        for name in names {
            let lines = help
                .lines()
                .filter(|line| line.starts_with(&format!("  {name} ")));
            assert_eq!(
                lines.count(),
                1,
                "put `{name}` in one of the groups of help.rs:\n{help}"
            );
        }
    }
}
