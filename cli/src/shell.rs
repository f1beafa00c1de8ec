//! Words for a shell to read.

/// The word as a POSIX shell must be given it to take it as text.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word)
        .expect("an argument or a path has no NUL")
        .into_owned()
}

/// The command that has these words.
pub fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
