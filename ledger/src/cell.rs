//! Writes values in forms that a spreadsheet does not change, and reads them back even if it reformatted them.

use std::time::{Duration, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

/// The bytes to percent-encode. The rest are ASCII with no separator or quote, which every code page and
/// CSV dialect keeps.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A name as one word of letters, digits, `-._` and `%XX`.
pub fn escape(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, ESCAPED)
}

/// Undoes [`escape`].
pub fn unescape(word: &str) -> String {
    percent_decode_str(word).decode_utf8_lossy().into_owned()
}

/// A text cell without its leading apostrophe, which some spreadsheets drop. The apostrophe keeps `007`,
/// `dec-1` and `-x` from becoming a number, a date and a formula.
pub fn text(cell: &str) -> &str {
    cell.strip_prefix('\'').unwrap_or(cell)
}

/// Reads `1234`, and what number formats make of it: `1,234`, `1 234`, `1234.00`, `1.234E+03`. The
/// line's check value catches a wrong reading and a rounded number.
pub fn number<T: TryFrom<u128>>(column: &str, cell: &str) -> Result<T, String> {
    let digits = text(cell);
    let value = digits
        .parse()
        .ok()
        .or_else(|| scientific(digits))
        .or_else(|| grouped(digits));
    value
        .and_then(|value| value.try_into().ok())
        .ok_or_else(|| {
            format!(
                "its {column} is {:?}, which is no whole number",
                excerpt(cell)
            )
        })
}

/// The start of a cell, short enough for an error message.
pub fn excerpt(cell: &str) -> String {
    cell.chars().take(48).collect()
}

/// Parses a whole number in scientific notation, to which spreadsheets round long numbers.
pub fn scientific(cell: &str) -> Option<u128> {
    if !cell.contains(['e', 'E']) {
        return None;
    }
    let value: f64 = cell.replace(',', ".").parse().ok()?;
    (value >= 0.0 && value.fract() == 0.0).then_some(value as u128)
}

/// Parses a number with thousands separators, or with decimals that are all 0.
fn grouped(cell: &str) -> Option<u128> {
    let whole = [".0", ".00", ",0", ",00"]
        .iter()
        .find_map(|zeros| cell.strip_suffix(zeros));
    whole
        .unwrap_or(cell)
        .replace(|c: char| c.is_whitespace() || ",.'’".contains(c), "")
        .parse()
        .ok()
}

/// A balance in hex, after a letter so that a spreadsheet takes it for text. Empty for `None`.
pub fn balance(value: Option<u64>) -> String {
    value
        .map(|value| format!("b{value:016x}"))
        .unwrap_or_default()
}

/// Reads a letter and 16 hex digits: a balance, or an id.
pub fn read_hex(column: &str, letter: char, cell: &str) -> Result<u64, String> {
    let digits = text(cell).strip_prefix([letter, letter.to_ascii_uppercase()]);
    let value = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
    value.ok_or_else(|| {
        format!(
            "its {column} is {:?}, which is not {letter} and 16 hex digits",
            excerpt(cell)
        )
    })
}

/// The checksum of a line or a header: 48 bits of the SHA-256 of the parts. The leading `k` keeps a
/// spreadsheet from reading `12e345678901` as a number.
pub fn check_value(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
    }
    format!("k{:012x}", big_endian(&hasher.finalize()[..6]))
}

/// The first 128 bits of the SHA-256 of the bytes and the number, all big-endian.
pub fn hash_of(bytes: &[u8], number: u128) -> u128 {
    let digest = Sha256::new()
        .chain_update(bytes)
        .chain_update(number.to_be_bytes())
        .finalize();
    big_endian(&digest[..16])
}

fn big_endian(bytes: &[u8]) -> u128 {
    bytes
        .iter()
        .fold(0, |value, &byte| value << 8 | u128::from(byte))
}

/// Seconds since the Unix epoch as `2026-12-30T01:23:24Z`. Empty for `None`.
pub fn date(seconds: Option<u64>) -> String {
    const END_OF_9999: u64 = 253_402_300_799;
    let time = seconds.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_9999)));
    time.map(|time| humantime::format_rfc3339_seconds(time).to_string())
        .unwrap_or_default()
}

/// Reads what [`date`] writes.
pub fn read_date(cell: &str) -> Result<Option<u64>, String> {
    if text(cell).is_empty() {
        return Ok(None);
    }
    let time = humantime::parse_rfc3339(text(cell))
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let seconds = time.map(|time| Some(time.as_secs()));
    seconds.ok_or_else(|| {
        format!(
            "its date is {:?}, and not like 2026-12-30T01:23:24Z",
            excerpt(cell)
        )
    })
}
