//! Shell quoting, for commands that are printed or sent over ssh.

/// Quotes a word for a POSIX shell.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word)
        .expect("an argument or a path has no NUL")
        .into_owned()
}

/// Quotes the words and joins them into one command line.
pub fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
