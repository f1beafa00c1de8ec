use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use nqueens_search::MAX_N;

use super::*;

fn read(text: &str) -> Result<Position, ReadError> {
    super::read(text, Legend::default())
}

fn position(n: usize, queens: &[(usize, usize)], blocked: &[(usize, usize)]) -> Position {
    Position { n, queens: squares(queens), blocked: squares(blocked), has_blank_cells: false }
}

fn squares(pairs: &[(usize, usize)]) -> Vec<Square> {
    pairs.iter().map(|&(row, column)| Square { row, column }).collect()
}

#[test]
fn a_board_reads_the_same_however_it_was_typed_or_saved() {
    let expected = position(4, &[(0, 1)], &[(2, 3)]);
    for text in [
        ".Q..\n....\n...x\n....\n",
        "#q_-\r\n####\r\n___X\r\n----",
        ".Q..\r....\r...x\r....\r",
        "\n  . Q . .  \n\n  . . . .\n  . . . x\n  . . . .\n\n\n",
        ".,Q,.,.,,\n.,.,.,.,,\n.,.,.,x,,\n.,.,.,.,,\n,,,,,\n",
        "\".\";\"Q\";\".\";\".\"\n.;.;.;.\n.\t.\t.\tx\n.\u{a0}.\u{a0}.\u{a0}.\n",
        "My board\n\n.Q..\n....\n...x\n....\n",
        "Test\n----\n.Q..\n....\n...x\n....\n",
        "########\n# Mine #\n########\n#Q##\n####\n###x\n####\n",
        "4\n0 1 2 3\n.Q..\n....\n...x\n....\n",
        "####\nMine\n#Q##\n####\n###x\n####\n",
        "n = 4\n-------\n. Q . .\n. . . .\n. . . x\n. . . .\n-------\nFound in 0.1 s\n",
        "Test\n----\n.Q..\n....\n...x\n----\n",
        ".,Q,.,.,\n.,.,.,.,\n.,.,.,x,\n.,.,.,.,\n,,,,\n",
        ".,,Q,,.,,.\n.,,.,,.,,.\n.,,.,,.,,x\n.,,.,,.,,.\n",
        "┌────┐\n│.Q..│\n│....│\n│...x│\n│....│\n└────┘\n",
        "|a|b|c|d|\n|---|---|---|---|\n|.|Q|.|.|\n|.|.|.|.|\n|.|.|.|x|\n|.|.|.|.|\n",
        r#"[[".Q..", "....", "...x", "...."]]"#,
        r#"[[".","Q",".","."], [".",".",".","."], [".",".",".","x"], [".",".",".","."]]"#,
        "language ESSENCE' 1.0\n$ init = [[9,9]]\nletting n be 4 $ rows\nletting init be [[0,1]]\nblocks =\n[[3,\n4]]",
        "```\n.Q..\n....\n...x\n....\n```\n",
        "```json\n[\".Q..\", \"....\", \"...x\", \"....\"]\n```",
        "[draft]\n.Q..\n....\n...x\n....\n",
        r#"[".Q..", "....", "...x", "...."]"#,
        "Title\n[\n  \". Q . .\",\n  \"....\",\n  \"...x\",\n  \"....\"\n]\n",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn a_solution_reads_from_its_columns() {
    let expected = position(4, &[(0, 1), (1, 3), (2, 0), (3, 2)], &[]);
    for text in [
        "1 3 0 2\n",
        "Found\n1, 3, 0, 2",
        "n = 4\n1 3 0 2\nFound at once",
        "2 4 1 3",
        "[2,4,1,3]",
        "[1,3,0,2]",
        r#"{"n":4,"columns":[1,3,0,2]}"#,
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn a_solution_that_starts_in_the_corner_is_not_taken_for_a_size() {
    assert_eq!(read("4 1 3 0 2").unwrap(), position(5, &[(0, 4), (1, 1), (2, 3), (3, 0), (4, 2)], &[]));
}

#[test]
fn blank_cells_are_empty_squares() {
    let expected = Position { has_blank_cells: true, ..position(3, &[(0, 1)], &[(1, 2)]) };
    for text in [
        ",Q,\n,,x\n,,\n",
        "My board;;\n\"\";\"Q\";\"\"\n;;x\n;;\n\nThe end;;",
        "\tQ\t\r\n\t\tx\r\n\t\t\r\n",
        ".,Q,\n,,x\n,,.",
        "+---+---+---+\n|   | Q |   |\n+---+---+---+\n|   |   | x |\n+---+---+---+\n|   |   |   |\n+---+---+---+",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
    for text in [",,\n,,\n,,", "Q,,\n,,\n,,", ",,\n,,\n,,.", ".,,,.\n,,,\n,,,\n.,,,.", "x,,x\n,,\nx,,x"] {
        assert_eq!(read(text).unwrap().n, text.lines().count(), "{text:?}");
    }
}

#[test]
fn a_hash_is_empty_where_nothing_else_is_and_where_it_shades_one_colour() {
    for text in ["#Q#\n###\n###", "#Q#\n.#.\n#.#", "_Q_\n#_#\n_#_", "#,Q,#\n.,#,.\n#,.,#"] {
        assert_eq!(read(text).unwrap(), position(3, &[(0, 1)], &[]), "{text:?}");
    }
    let with_mark = |mark| super::read("#Q#\n...\n..x", Legend { blocked_mark: Some(mark) }).unwrap();
    assert_eq!(with_mark('#'), position(3, &[(0, 1)], &[(0, 0), (0, 2), (2, 2)]));
    assert_eq!(with_mark('x'), position(3, &[(0, 1)], &[(2, 2)]));
}

#[test]
fn diagonals_are_numbered_as_in_csplib() {
    let expected = position(4, &[], &[(0, 1), (0, 2), (1, 0), (1, 3)]);
    assert_eq!(read("n =  4\nnumdiags =  2\ndiags =  [[1, 1], [1, 0]]").unwrap(), expected);
}

#[test]
fn a_mistake_is_named_with_its_line_and_column() {
    let wide = format!("{}\n", ".".repeat(33)).repeat(33);
    for (text, expected) in [
        ("", "line 1, column 1: there is no board"),
        ("....\n...\n....\n....", "line 2, column 4: this row has 3 squares, but the board is 4 wide"),
        (".....\n....\n....\n....", "line 1, column 5: this row has 5 squares"),
        ("....\n....\n....\n.....", "line 4, column 5: this row has 5 squares"),
        ("....\n....\n....", "line 3, column 1: the board is 4 wide, so it needs 4 rows, not 3"),
        ("..\n..\n..", "line 3, column 1: the board is 2 wide, so it needs 2 rows, not 3"),
        ("Hi\n--\n-Q\n--", "line 4, column 1: the board is 2 wide, so it needs 2 rows, not 3"),
        ("Title\n.K.\n...\n...", "line 2, column 2: unknown character \"K\""),
        ("...\r\n. . é\r\n...", "line 2, column 5: unknown character \"é\""),
        ("Q.\nQ?\n..\n..", "line 2, column 2: unknown character \"?\""),
        ("hello", "line 1, column 1: unknown character \"h\""),
        ("...\n...\n.?.\nThe end", "line 3, column 2: unknown character \"?\""),
        ("Title\n*..\n.*.\n..*", "line 2, column 1: unknown character \"*\""),
        ("....\n...\n..?.\n....", "line 2, column 4: this row has 3 squares"),
        ("One\n..\n..\nTwo\n..\n..", "line 4, column 1: unknown character \"T\""),
        ("q\n1 3 0 2", "line 2, column 1: unknown character \"1\""),
        ("0 1 2\no o o\no o o\no o o", "line 1, column 1: unknown character \"0\""),
        ("...\n.#.\n...", "line 2, column 2: # is ambiguous"),
        ("###\n...\n...", "line 1, column 1: # is ambiguous"),
        (",,\n,,#\n,,", "line 2, column 3: # is ambiguous"),
        ("Q,,\n,,x", "line 2, column 1: the board is 3 wide, so it needs 3 rows, not 2; a spreadsheet"),
        ("K,,\n,,\n,,", "line 1, column 1: unknown character \"K\""),
        ("4 2 4 1 3", "line 1, column 1: this is no solution for n = 5"),
        ("[[0,1]]", "line 1, column 2: a list of squares is ambiguous"),
        ("[[\"Q\"],\n[\"Q\"]]", "line 2, column 1: a second board"),
        ("letting init = []", "line 1, column 1: the size is missing"),
        ("letting n = 2550", "line 1, column 13: n must be from 1 to 32"),
        ("n = 4\ninit = [[0,1],\n [4,0]]", "line 3, column 2: this square is off the board"),
        (
            "n = 4\nblocks = [[0,1]]",
            "line 2, column 11: this square is off the board: rows and columns run from 1",
        ),
        ("n = 4\nblocks = [[1,2,3]]", "line 2, column 16: "),
        ("n = 4\ndiags = [[7,1]]", "line 2, column 10: a diagonal is a number from 0 to 6"),
        ("n = 4\nnumdiags = 2\ndiags = [[1,1]]", "line 2, column 12: numdiags must be the length"),
        ("letting n = 4\nletting sumdiags = [1]", "line 2, column 9: unknown name sumdiags"),
        ("letting n = 4\nletting n = 5", "line 2, column 9: a second n"),
        (&wide, "line 1, column 33: the board is too large"),
        ("1 4 0 2", "line 1, column 3: this square is off the board"),
        ("1 3 0 2\n2 0 3 1", "line 2, column 1: a second line of numbers"),
        ("[\"..\",\n \".o\"]", "line 2, column 4: unknown character \"o\""),
        ("Title\n[\"..\" \"..\"]", "line 2, column 7: expected `,` or `]`"),
        ("[0.5]", "line 1, column 2: a column must be a whole number"),
        ("[]", "line 1, column 1: the array is empty"),
        ("[\"\"]", "line 1, column 2: "),
        ("<svg data-columns=\"\">", "line 1, column 20: "),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{text:?} gave {message:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_gives_an_error_or_a_position_on_a_board(
        text in prop_oneof![
            ".{0,40}",
            "[Qx.#\\-é, \n\r0-3]{0,24}",
            "([Q.x|,;+\\-]{0,5}\n){0,5}",
            r"letting n = [0-3]\n((init|blocks|diags|numdiags) ?= ?\[?(\[[0-5],[0-3]\],?){0,2}\]\n?){0,2}",
            "([Q.\\-t]{1,3}\n){0,6}",
            r#"(\{"columns":)?\[(("[Q.é ]{0,2}"|[0-2]|\[\]|null),? ?){0,3}\]\}?"#,
            r#"<svg data-columns="[0-2 é"]{0,6}"#,
        ]
    ) {
        if let Ok(Position { n, queens, blocked, .. }) = read(&text) {
            prop_assert!((1..=MAX_N).contains(&n));
            prop_assert!(queens.iter().chain(&blocked).all(|square| square.row < n && square.column < n));
        }
    }
}
