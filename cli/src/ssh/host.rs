//! Parses and formats the name of one ssh host.

use std::fmt;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::str::FromStr;

use nqueens_ledger::MAX_NAME;

/// `[USER@]HOST[:PORT]`. Parsing rejects any character that is special to ssh or to a shell that its settings run.
#[derive(Clone, Debug)]
pub struct Host {
    user: Option<String>,
    /// A name or an IP address, without brackets.
    machine: String,
    port: Option<NonZeroU16>,
    /// How many of its cores a hosts file allows.
    pub cores: Option<NonZeroU16>,
}

impl Host {
    /// The arguments that make `ssh` connect to this host.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if let Some(port) = self.port {
            arguments.extend(["-p".into(), port.to_string()]);
        }
        arguments.extend(["--".into(), format!("{}{}", self.login(), self.machine)]);
        arguments
    }

    /// The worker's name in the status and the ledger: the host and port, without the user.
    pub fn name(&self) -> String {
        match self.port {
            Some(port) if self.machine.contains(':') => format!("[{}]:{port}", self.machine),
            Some(port) => format!("{}:{port}", self.machine),
            None => self.machine.clone(),
        }
    }

    pub fn add_cores(&mut self, more: u16) {
        self.cores = NonZeroU16::new(self.cores.map_or(0, NonZeroU16::get).saturating_add(more));
    }

    fn login(&self) -> String {
        self.user
            .as_ref()
            .map(|user| format!("{user}@"))
            .unwrap_or_default()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.login(), self.name())
    }
}

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write [USER@]HOST[:PORT], with letters, digits, dots, dashes and underscores";
        let text = text.trim();
        let (user, place) = match text.rsplit_once('@') {
            Some((user, place)) => (Some(user), place),
            None => (None, text),
        };
        let (machine, port) = match place.rsplit_once(':') {
            Some((machine, port)) if !is_ipv6(place) && !port.ends_with(']') => {
                let port = port
                    .parse()
                    .map_err(|_| "a port is a number from 1 to 65535")?;
                (machine, Some(port))
            }
            _ => (place, None),
        };
        let machine = machine
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .unwrap_or(machine);

        let is_valid = text.len() <= MAX_NAME
            && user.is_none_or(is_word)
            && (is_word(machine) || is_ipv6(machine));
        let host = Self {
            user: user.map(String::from),
            machine: machine.into(),
            port,
            cores: None,
        };
        is_valid.then_some(host).ok_or(FORM)
    }
}

fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}

/// Whether a user or host name is plain text to ssh and to a shell.
fn is_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_arguments_and_its_name() {
        for (typed, arguments, name) in [
            (" lab1", "-- lab1", "lab1"),
            (
                "me@lab2.example.org:2222",
                "-p 2222 -- me@lab2.example.org",
                "lab2.example.org:2222",
            ),
            ("me@campus@192.0.2.1", "-- me@campus@192.0.2.1", "192.0.2.1"),
            ("2001:db8::80", "-- 2001:db8::80", "2001:db8::80"),
            ("[2001:db8::1]", "-- 2001:db8::1", "2001:db8::1"),
            (
                "me@[2001:db8::1]:22",
                "-p 22 -- me@2001:db8::1",
                "[2001:db8::1]:22",
            ),
        ] {
            let host: Host = typed.parse().unwrap();
            assert_eq!(host.arguments().join(" "), arguments);
            assert_eq!(host.name(), name);
        }
    }

    #[test]
    fn what_ssh_or_a_shell_could_take_for_more_than_a_name_is_refused() {
        for typed in [
            "", "-v", "-l@lab", "me@-v", "@lab", "a b", "a;b", "$a", "`a`", "a%h", "a:0", "a:",
            "ssh://a",
        ] {
            assert!(typed.parse::<Host>().is_err(), "{typed}");
        }
    }
}
