//! Writing and reading: old formats, spreadsheets, encodings and gzip.

use std::io::Read;

use super::*;

#[test]
fn format_1_is_read_and_the_current_format_loses_nothing_of_it() {
    assert_eq!(contents(FIXTURE), troubled_run());
    assert_eq!(records(csv(&troubled_run())), records(FIXTURE));
}

#[test]
fn every_kind_of_evidence_is_written_as_it_was_read() {
    let file = eventful_ledger();
    let (run, records) = records(file.as_str());
    assert_eq!(
        (run.policy.doubts.len(), records[3].1.counts().len()),
        (4, 3)
    );
    assert_eq!(csv_of_records(&run, records), file);
}

#[test]
fn no_cell_is_anything_but_a_number_or_text_to_a_spreadsheet() {
    let file = eventful_ledger();
    for line in file.lines().filter(|line| !line.starts_with('#')).skip(1) {
        let cells: Vec<&str> = line.split([',', ';', '\t', ' ']).collect();
        assert!(
            line.is_ascii() && !line.contains('"') && cells.len() == COLUMNS,
            "{line}"
        );
        let texts = cells[4..9]
            .iter()
            .chain(&cells[10..14])
            .chain(&cells[15..17]);
        assert!(
            texts
                .into_iter()
                .all(|text| text.is_empty() || text.starts_with('\'')),
            "{line}"
        );
    }
    assert!(
        file.lines()
            .filter(|line| line.starts_with('#'))
            .all(|line| !line.contains([',', ';', '"'])),
        "{file}"
    );
}

#[test]
fn a_ledger_that_changed_only_in_form_reads_the_same() {
    for file in [FIXTURE, &eventful_ledger()] {
        let (head, rows) = file.split_at(file.find("\n0,").unwrap() + 1);
        let forms = [
            format!("\u{feff}{}", file.replace('\n', "\r\n")),
            file.replace('\n', "\r"),
            file.trim_end().into(),
            file.replace(',', ";"),
            file.replace(',', "\t"),
            file.replace(',', " , ").replace('\'', ""),
            file.replace(",5764801,", ",\"5,764,801\",")
                .replace(",2401,", ",2401.00,"),
            file.replace(",117649,", ",1.17649E+05,"),
            format!(
                "sep=,\nMy record run,,\n\n{}",
                file.replace('\n', ",,,\n,,,\n")
            ),
            format!(
                "{head}{}",
                rows.lines()
                    .rev()
                    .map(|row| format!("{row}\n"))
                    .collect::<String>()
            ),
            each_line(file, with_quoted_cells),
            each_row(file, |cells| cells.reverse()),
            each_row(file, |cells| cells.insert(1, "note".into())),
        ];
        let hash = read(file).unwrap().survey().hash.clone();
        for form in forms {
            assert_eq!(records(form.as_str()), records(file), "{form}");
            assert_eq!(read(form).unwrap().survey().hash, hash);
        }
        let utf_16: Vec<u8> = format!("\u{feff}{file}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(records(utf_16), records(file));
    }
}

#[test]
fn a_gzipped_ledger_reads_the_same_unless_it_is_cut() {
    let whole = gzip(FIXTURE);
    assert_eq!(contents(whole.clone()), troubled_run());
    assert_eq!(
        contents([gzip(&FIXTURE[..500]), gzip(&FIXTURE[500..])].concat()),
        troubled_run()
    );
    assert!(matches!(
        read(&whole[..whole.len() - 4]),
        Err(LedgerError::Io(_))
    ));
}

fn with_quoted_cells(line: &str) -> String {
    format!("\"{}\"", line.replace(',', "\",\""))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::read::GzEncoder::new(text.as_bytes(), Default::default());
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}
