//! Files that list hosts: our own, and those of Open MPI, MPICH, GNU parallel and Ansible.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use nqueens_proto::client::read_text;

use super::host::Host;
use crate::term::exit;

/// The limit on hosts, each of which takes an `ssh` process on this machine.
const MAX_HOSTS: usize = 4096;

/// The `named` hosts and those in `file`, without duplicates. The cores of a repeated host add up, as in MPI.
pub fn gather(named: &[Host], file: Option<&Path>) -> anyhow::Result<Vec<Host>> {
    let mut listed = named.to_vec();
    if let Some(file) = file {
        let text = read_text("hosts", file)?;
        listed.extend(parse(&text).with_context(|| file.display().to_string())?);
    }

    let mut hosts = BTreeMap::new();
    for host in listed {
        let more_cores = host.cores.map_or(0, NonZeroU16::get);
        hosts
            .entry(host.to_string())
            .and_modify(|known: &mut Host| known.add_cores(more_cores))
            .or_insert(host);
    }

    if hosts.len() > MAX_HOSTS {
        return Err(exit::usage(format!(
            "ssh takes up to {MAX_HOSTS} hosts; let more join with --listen"
        )));
    }
    Ok(hosts.into_values().collect())
}

/// The hosts of the file, in its order and with its repeats.
fn parse(text: &str) -> anyhow::Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let host =
            parse_line(line).with_context(|| format!("line {} is not one host", index + 1))?;
        hosts.extend(host);
    }
    ensure!(
        !hosts.is_empty(),
        "it names no host; write one [USER@]HOST[:PORT] a line"
    );
    Ok(hosts)
}

fn parse_line(line: &str) -> anyhow::Result<Option<Host>> {
    // A spreadsheet adds quotes and empty cells.
    let entry = line
        .split('#')
        .next()
        .unwrap_or_default()
        .trim_matches(is_padding);
    // To GNU parallel a colon is this machine, which needs no ssh.
    let is_this_machine = entry.rsplit('/').next() == Some(":");
    if line.trim_start().starts_with(';') || is_this_machine || is_group_heading(entry) {
        return Ok(None);
    }

    let mut words = entry.split_whitespace();
    let Some(first) = words.next() else {
        return Ok(None);
    };

    let mut host = parse_first_word(first)?;
    for word in words {
        match word.split_once('=') {
            Some(("slots" | "cpu" | "count", cores)) => host.cores = Some(parse_cores(cores)?),
            Some(("max_slots" | "max-slots", cores)) => {
                host.cores = host.cores.or(Some(parse_cores(cores)?))
            }
            Some(("binding" | "ifhn", _)) => {}
            _ => bail!(
                "{word:?} follows the name; write one [USER@]HOST[:PORT] a line, and # before a comment"
            ),
        }
    }
    Ok(Some(host))
}

fn is_padding(character: char) -> bool {
    character.is_whitespace() || "\",;".contains(character)
}

/// Whether the entry is an Ansible heading such as `[workers]`. `[workers:children]` is not accepted, because
/// the lines under it are not hosts.
fn is_group_heading(entry: &str) -> bool {
    let name = entry
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    name.is_some_and(|name| !name.contains(':') && name.parse::<IpAddr>().is_err())
}

/// Takes GNU parallel's `@GROUP/CORES/HOST` and MPICH's `HOST:CORES` too.
fn parse_first_word(word: &str) -> anyhow::Result<Host> {
    let word = word
        .strip_prefix('@')
        .and_then(|rest| rest.split_once('/'))
        .map_or(word, |(_, rest)| rest);
    let (name, cores) = match (word.split_once('/'), word.split_once(':')) {
        (Some((cores, name)), _) => (name, Some(parse_cores(cores)?)),
        (None, Some((name, number))) if is_core_count(name, number) => {
            (name, Some(parse_cores(number)?))
        }
        _ => (word, None),
    };
    let mut host: Host = name.parse().map_err(anyhow::Error::msg)?;
    host.cores = cores;
    Ok(host)
}

/// Whether `name:number` is MPICH's `HOST:CORES` and not `HOST:PORT`. MPICH never has a user or brackets. Below
/// 1024, the only likely ports for sshd are 443 and those that end in 22.
fn is_core_count(name: &str, number: &str) -> bool {
    let is_small = number
        .parse()
        .is_ok_and(|number: u16| number < 1024 && number % 100 != 22 && number != 443);
    is_small && !name.contains(['@', '['])
}

fn parse_cores(text: &str) -> anyhow::Result<NonZeroU16> {
    text.parse()
        .ok()
        .with_context(|| format!("{text:?} is not a number of cores"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each host as `HOST` or `HOST*CORES`.
    fn read(text: &str) -> String {
        let hosts = parse(text)
            .unwrap()
            .into_iter()
            .map(|host| match host.cores {
                Some(cores) => format!("{host}*{cores}"),
                None => host.to_string(),
            });
        hosts.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_list_is_read_as_people_save_it() {
        for text in [
            "a\nb",
            "a\r\n\r\nb\r\n",
            "# lab\n\t a # by the door\nb\u{a0}",
            "\"a\",\rb,\r,\r",
        ] {
            assert_eq!(read(text), "a b", "{text:?}");
        }
    }

    #[test]
    fn the_files_of_other_tools_name_their_hosts() {
        for (text, hosts) in [
            (
                "alpha slots=4\nme@beta slots=2 max_slots=8\ngamma max-slots=3",
                "alpha*4 me@beta*2 gamma*3",
            ),
            (
                "alpha:16\n192.0.2.1:128 binding=user:0,2",
                "alpha*16 192.0.2.1*128",
            ),
            (
                "8/alpha\n:\n2/:\n@big+old/4/me@beta:80\n@big/gamma",
                "alpha*8 me@beta:80*4 gamma",
            ),
            (
                "[workers]\nalpha\n; old\n[2001:db8::1]\n[192.0.2.1]",
                "alpha 2001:db8::1 192.0.2.1",
            ),
            (
                "a:22\na:222\na:443\na:1024\nme@a:16\n[a]:16",
                "a:22 a:222 a:443 a:1024 me@a:16 a:16",
            ),
        ] {
            assert_eq!(read(text), hosts);
        }
    }

    #[test]
    fn a_line_that_could_mean_another_host_is_refused() {
        for line in [
            "b c",
            "b;c",
            "b ansible_host=c",
            "[all:children]",
            "2/ssh -p 99 b",
            "b slots=0",
            "^b",
            "b[1-4]",
            "b\0",
        ] {
            let error = parse(&format!("a\r\n{line}")).unwrap_err();
            assert!(error.to_string().contains("line 2"), "{line}");
        }
        assert!(parse("# none").is_err());
    }
}
