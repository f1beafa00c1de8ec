use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use nqueens_search::MAX_N;

use nqueens_search::Square;

use super::legend::Mark;
use super::*;

fn read(text: &str) -> Result<Position, String> {
    read_with(text, Legend::default())
}

fn read_with(text: &str, legend: Legend) -> Result<Position, String> {
    super::read(text, legend).map(|position| Position {
        note: None,
        ..position
    })
}

fn position(n: usize, queens: &[(usize, usize)], blocked: &[(usize, usize)]) -> Position {
    Position {
        n,
        queens: squares(queens),
        blocked: squares(blocked),
        ..Position::default()
    }
}

fn squares(pairs: &[(usize, usize)]) -> Vec<Square> {
    pairs
        .iter()
        .map(|&(row, column)| Square { row, column })
        .collect()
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
        "+----+\n|-Q--|\n|----|\n|---x|\n|----|\n+----+\n",
        "+---------+\n| - Q - - |\n| - - - - |\n| - - - x |\n| - - - - |\n+---------+\n",
        "|.|Q|.|.|\n|-------|\n|.|.|.|.|\n|-------|\n|.|.|.|x|\n|-------|\n|.|.|.|.|\n",
        "4 x 4\n.Q..\n....\n...x\n....\n",
        "  0 1 2 3\n0 . Q . .\n1 . . . .\n2 . . . x\n3 . . . .\n",
        "4 | - Q - - | 4\n3 | - - - - | 3\n2 | - - - x | 2\n1 | - - - - | 1\n    a b c d\n",
        "1: .Q..\n2: ....\n3: ...x\n4: ....\n",
        "4\n0100\n0000\n000X\n0000\n0\n",
        "0,1,0,0\n0,0,0,0\n0,0,0,x\n0,0,0,0\n",
        r#"["0100", "0000", "000x", "0000"]"#,
        "n = 4\ninit = [[0, 1],]\nblocks = [\n[3, 4],\n]",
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
        "2413",
        "1302",
        "0 1 0 0\n0 0 0 1\n1 0 0 0\n0 0 1 0",
        "[[0, 1, 0, 0],\n [0, 0, 0, 1],\n [1, 0, 0, 0],\n [0, 0, 1, 0]]",
        "[1,3,0,2]",
        r#"{"n":4,"columns":[1,3,0,2]}"#,
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn a_solution_that_starts_in_the_corner_is_not_taken_for_a_size() {
    assert_eq!(
        read("4 1 3 0 2").unwrap(),
        position(5, &[(0, 4), (1, 1), (2, 3), (3, 0), (4, 2)], &[])
    );
}

#[test]
fn blank_cells_are_empty_squares() {
    let expected = Position {
        has_blank_cells: true,
        ..position(3, &[(0, 1)], &[(1, 2)])
    };
    for text in [
        ",Q,\n,,x\n,,\n",
        "My board;;\n\"\";\"Q\";\"\"\n;;x\n;;\n\nThe end;;",
        "\tQ\t\r\n\t\tx\r\n\t\t\r\n",
        ".,Q,\n,,x\n,,.",
        "Title\n-----\n,Q,\n,,x\n,,",
        ",Q,,\n,,x,\n,,,\n",
        ",a,b,c\n1,,Q,\n2,,,x\n3,,,\n",
        "+---+---+---+\n|   | Q |   |\n+---+---+---+\n|   |   | x |\n+---+---+---+\n|   |   |   |\n+---+---+---+",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
    for text in [
        ",,\n,,\n,,",
        "Q,,\n,,\n,,",
        ",,\n,,\n,,.",
        ".,,,.\n,,,\n,,,\n.,,,.",
        "x,,x\n,,\nx,,x",
    ] {
        assert_eq!(read(text).unwrap().n, text.lines().count(), "{text:?}");
    }
}

#[test]
fn a_hash_is_empty_where_nothing_else_is_and_where_it_shades_one_colour() {
    for text in [
        "#Q#\n###\n###",
        "#Q#\n.#.\n#.#",
        "_Q_\n#_#\n_#_",
        "#,Q,#\n.,#,.\n#,.,#",
    ] {
        assert_eq!(read(text).unwrap(), position(3, &[(0, 1)], &[]), "{text:?}");
    }
    let text = "#Q#\n...\n..x";
    let hash_blocks = Legend::default().with('#', Mark::Blocked);
    assert_eq!(
        super::read(text, hash_blocks).unwrap(),
        position(3, &[(0, 1)], &[(0, 0), (0, 2), (2, 2)])
    );
    let x_blocks = Legend::default().with('x', Mark::Blocked);
    assert_eq!(
        super::read(text, x_blocks).unwrap(),
        position(3, &[(0, 1)], &[(2, 2)])
    );
}

#[test]
fn diagonals_are_numbered_as_in_csplib() {
    let expected = position(4, &[], &[(0, 1), (0, 2), (1, 0), (1, 3)]);
    assert_eq!(
        read("n =  4\nnumdiags =  2\ndiags =  [[1, 1], [1, 0]]").unwrap(),
        expected
    );
    assert_eq!(
        read("n = 4\nnumdiags = 2\ndiags = [[1, 1], [1, 0], [3, 1]]").unwrap(),
        expected
    );
    let model = "n = 4\nnumsum = 1\nsumdiags = [1]\nnumdiff = 1\ndiffdiags = [-2]";
    assert_eq!(read(model).unwrap(), expected);
}

#[test]
fn a_free_row_is_minus_one_or_else_0_where_that_is_the_sound_reading() {
    let expected = position(5, &[(1, 1), (3, 4)], &[]);
    for (text, from_one) in [
        ("-1 1 -1 4 -1", false),
        ("-1 2 -1 5 -1", true),
        ("[0, 2, 0, 5, 0]", true),
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
        assert_eq!(
            super::read(text, Legend::default()).unwrap().note.is_some(),
            from_one,
            "{text:?}"
        );
    }
    assert_eq!(read("0 2 0 0 0").unwrap(), position(5, &[(1, 1)], &[]));
}

#[test]
fn a_board_that_really_has_no_solution_is_read_as_it_stands() {
    // In the first, only the queen in column 0 is at fault, and the rest would be sound from 1.
    for text in [
        "0 1 3 5 2 4",
        "0 1 2 3",
        "1 2 3 4",
        "0 2 2 0",
        "0 0 -1 -1",
        "Q.Q\n...\n...",
        "101\n000\n0x0",
    ] {
        assert!(
            Square::attacking_pair(&read(text).unwrap().queens).is_some(),
            "{text:?}"
        );
    }
    assert_eq!(read("xxx\n...\n...").unwrap().blocked.len(), 3);
}

#[test]
fn a_mark_in_question_is_refused_until_an_option_settles_it() {
    let solution = [(0, 1), (1, 3), (2, 0), (3, 2)];
    let in_x = ".X..\n...X\nX...\n..X.";
    let in_a_row = [(0, 0), (0, 1)];
    for (text, option, symbol, mark, expected) in [
        (
            in_x,
            "--queen-mark x",
            'x',
            Mark::Queen,
            position(4, &solution, &[]),
        ),
        (
            in_x,
            "--blocked-mark x",
            'x',
            Mark::Blocked,
            position(4, &[], &solution),
        ),
        (
            r#"[".x..", "...x", "x...", "..x."]"#,
            "--queen-mark x",
            'X',
            Mark::Queen,
            position(4, &solution, &[]),
        ),
        (
            "xQx\nxxx\nxxx",
            "--empty-mark x",
            'x',
            Mark::Empty,
            position(3, &[(0, 1)], &[]),
        ),
        (
            "110\n000\n000",
            "--blocked-mark 1",
            '1',
            Mark::Blocked,
            position(3, &[], &in_a_row),
        ),
        (
            "110\n000\n000",
            "--queen-mark 1",
            '1',
            Mark::Queen,
            position(3, &in_a_row, &[]),
        ),
        (
            "001\n111\n111",
            "--blocked-mark 0",
            '0',
            Mark::Blocked,
            position(3, &[], &in_a_row),
        ),
        (
            ".♛.\n...\n...",
            "--queen-mark",
            '♛',
            Mark::Queen,
            position(3, &[(0, 1)], &[]),
        ),
        (
            "oQo\nooo\nooo",
            "--empty-mark",
            'o',
            Mark::Empty,
            position(3, &[(0, 1)], &[]),
        ),
        (
            "#Q.\n...\n...",
            "--empty-mark '#'",
            '#',
            Mark::Empty,
            position(3, &[(0, 1)], &[]),
        ),
    ] {
        let message = read(text).unwrap_err();
        assert!(message.contains(option), "{text:?} gave {message:?}");
        assert_eq!(
            read_with(text, Legend::default().with(symbol, mark)).unwrap(),
            expected,
            "{text:?}"
        );
    }
    let by_case = Legend::default()
        .with('O', Mark::Queen)
        .with('o', Mark::Empty);
    assert_eq!(
        read_with("oOo\nooo\nooo", by_case).unwrap(),
        position(3, &[(0, 1)], &[])
    );
}

#[test]
fn two_digit_numbers_around_a_board_are_no_squares() {
    let dotted = (0..12).map(|row| {
        format!(
            "{row:2} {}\n",
            if row == 10 {
                "Q..........."
            } else {
                "............"
            }
        )
    });
    assert_eq!(
        read(&String::from_iter(dotted)).unwrap(),
        position(12, &[(10, 0)], &[])
    );
    let crossed = (0..12).map(|row| {
        format!(
            "{row:2} {}\n",
            if row == 10 {
                "Qxxxxxxxxxxx"
            } else {
                "xxxxxxxxxxxx"
            }
        )
    });
    let legend = Legend::default().with('x', Mark::Empty);
    assert_eq!(
        read_with(&String::from_iter(crossed), legend).unwrap(),
        position(12, &[(10, 0)], &[])
    );
    assert_eq!(
        read(&format!("10\n{}", "0000000000\n".repeat(10))).unwrap(),
        position(10, &[], &[])
    );
}

#[test]
fn other_text_is_no_board() {
    for text in [
        "",
        "hello",
        "b2 f5",
        "block(1,6).\nblock(4,4).",
        "Notes\n-----\nNone so far",
    ] {
        assert_eq!(read(text).unwrap_err(), NO_BOARD, "{text:?}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_column() {
    let wide = format!("{}\n", ".".repeat(33)).repeat(33);
    for (text, expected) in [
        ("....\n...\n....\n....", "line 2, column 4: 3 squares"),
        (".....\n....\n....\n....", "line 1, column 5: 5 squares"),
        ("....\n....\n....\n.....", "line 4, column 5: 5 squares"),
        ("....\n....\n....", "line 3, column 1: 4 rows"),
        ("..\n..\n..", "line 3, column 1: 2 rows"),
        ("Hi\n--\n-Q\n--", "line 4, column 1: 2 rows"),
        ("Title\n.K.\n...\n...", "line 2, column 2: \"K\""),
        ("...\r\n. . é\r\n...", "line 2, column 5: \"é\""),
        ("Q.\nQ?\n..\n..", "line 2, column 2: \"?\""),
        ("...\n...\n.?.\nThe end", "line 3, column 2: \"?\""),
        ("Title\n*..\n.*.\n..*", "line 2, column 1: \"*\""),
        ("....\n...\n..?.\n....", "line 2, column 4: 3 squares"),
        ("One\n..\n..\nTwo\n..\n..", "line 5, column 1: second board"),
        ("q\n1 3 0 2", "line 2, column 1: \"1\""),
        ("0 1 2\no o o\no o o\no o o", "line 1, column 1: \"0\""),
        ("...\n.#.\n...", "line 2, column 2: --blocked-mark '#'"),
        ("###\n...\n...", "line 1, column 1: --blocked-mark '#'"),
        (",,\n,,#\n,,", "line 2, column 3: --blocked-mark '#'"),
        ("Q,,\n,,x", "line 2, column 1: spreadsheet"),
        ("K,,\n,,\n,,", "line 1, column 1: \"K\""),
        ("4 2 4 1 3", ": `4 --queen 0,1"),
        ("[[0,1]]", "line 1, column 2: --queen ROW,COL"),
        ("[[\"Q\"],\n[\"Q\"]]", "line 2, column 1: second board"),
        ("letting init = []", "line 1, column 1: letting n"),
        ("letting n = 2550", "line 1, column 13: 1 to 32"),
        (
            "n = 4\ninit = [[0,1],\n [4,0]]",
            "line 3, column 2: off the board",
        ),
        ("n = 4\nblocks = [[0,1]]", "line 2, column 11: from 1 to 4"),
        ("n = 4\nblocks = [[1,2,3]]", "line 2, column 16: "),
        ("n = 4\ndiags = [[7,1]]", "line 2, column 10: 0 to 6"),
        (
            "n = 4\nnumdiags = 2\ndiags = [[1,1]]",
            "line 2, column 12: numdiags",
        ),
        (
            "letting n = 4\nletting holes = [1]",
            "line 2, column 9: holes",
        ),
        (
            "n = 4\nnumsum = 1\nsumdiags = [1, 2]",
            "line 2, column 10: numsum",
        ),
        ("n = 4\ndiffdiags = [-4]", "line 2, column 14: -3 to 3"),
        ("-1", "line 1, column 1: off the board"),
        ("1 -2 0 2", "line 1, column 3: off the board"),
        ("1 ...\n3 ...\n5 .Q.", "line 1, column 1: --queen-mark"),
        ("letting n = 4\nletting n = 5", "line 2, column 9: second n"),
        (&wide, "line 1, column 33: 32 by 32"),
        ("1 4 0 2", "line 1, column 3: off the board"),
        ("1 3 0 2\n2 0 3 1", "line 2, column 1: second line"),
        ("[\"..\",\n \".o\"]", "line 2, column 4: \"o\""),
        (
            "Title\n[\"..\" \"..\"]",
            "line 2, column 7: expected `,` or `]`",
        ),
        ("[0.5]", "line 1, column 2: whole number"),
        ("[]", "line 1, column 1: empty"),
        ("[\"\"]", "line 1, column 2: "),
        ("<svg data-columns=\"\">", "line 1, column 20: "),
    ] {
        let message = read(text).unwrap_err();
        // Each case gives the error's place, and after ": " a token that the cause must contain.
        let (place, token) = expected.split_once(": ").unwrap();
        assert!(message.starts_with(place), "{text:?} gave {message:?}");
        let cause = &message[place.len()..];
        assert!(
            place.is_empty() || cause.starts_with(':'),
            "{text:?} gave {message:?}"
        );
        assert!(cause.contains(token), "{text:?} gave {message:?}");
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
            "([0-3]?[ ,:]?[01x.,]{0,4}\n){0,5}",
            "(-?[0-4] ?){1,6}",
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
