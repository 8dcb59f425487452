//! The client commands.

#[cfg(unix)]
use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpListener;
use tokio::process::{Child, ChildStdout};

use crate::harness::*;

async fn run_with_input(args: &str, input: &[u8]) -> Exit {
    let mut child = launch(args);
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    Exit::of(child).await
}

fn lines_of(child: &mut Child) -> Lines<BufReader<ChildStdout>> {
    BufReader::new(child.stdout.take().unwrap()).lines()
}

async fn next_line(lines: &mut Lines<BufReader<ChildStdout>>) -> Option<String> {
    soon(lines.next_line()).await.unwrap()
}

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    phrases.iter().fold(text, |rest, phrase| match rest.split_once(phrase) {
        Some((_, rest)) => rest,
        None => panic!("{phrase:?} is missing or out of order in:\n{text}"),
    });
}

#[tokio::test]
async fn solve_prints_aligned_rows() {
    let expected = [
        "            n  winner     best take    moves  nim-value",
        "            1  Bob             none        0          0",
        "            2  Alice              1        1          1",
        "           10  Alice              5        5          1",
        "1099511627776  Alice              1  unknown         40",
    ];
    assert_eq!(run("solve 1..2 1e1 2^40").await.success().lines().collect::<Vec<_>>(), expected);
    for typed in ["+12", " 12", "12\t", " +1e1+2 .. 12 "] {
        let answer = Exit::of(program(BINARY).args(["solve", typed]).spawn().unwrap()).await;
        assert_eq!(answer.success(), run("solve 12").await.success());
    }
    let explained = run("solve 1_000 --method parity --explain").await.success();
    assert_in_order(&explained, &["1000  Alice", "1000 is even"]);
}

#[tokio::test]
async fn json_is_canonical() {
    for (args, expected) in [
        (
            "solve 9223372036854775783",
            r#"{"n":"9223372036854775783","winner":"PLAYER_BOB","aliceWins":false,"bestTake":"1","grundyValue":0,"method":"SOLVE_METHOD_PARITY"}"#,
        ),
        (
            "moves 2",
            r#"{"player":"PLAYER_ALICE","before":"2","take":"1","after":"1","expectedWinner":"PLAYER_ALICE","movesLeft":0}"#,
        ),
        (
            "replay 1",
            "{\"started\":{\"n\":\"1\",\"expectedWinner\":\"PLAYER_BOB\",\"gameLength\":0}}\n\
             {\"finished\":{\"winner\":\"PLAYER_BOB\"}}",
        ),
    ] {
        assert_eq!(run(&format!("{args} --json")).await.success().trim_end(), expected);
    }
}

#[tokio::test]
async fn moves_and_replay_mark_blunders() {
    let moves = run("moves 4").await.success();
    let expected = [
        "take  leaves  winner  moves left",
        "   1       3  Alice            2",
        "   2       2  Bob              1  blunder",
    ];
    assert_eq!(moves.lines().collect::<Vec<_>>(), expected);
    assert_eq!(run(&format!("moves {MOST_MOVES}")).await.success().lines().count(), 1 + 161_279);

    let replay = run("replay 4 --opening 2").await.success();
    let half_bar = format!("1  Alice      2      2  {}  ", "█".repeat(12));
    assert_in_order(
        &replay,
        &["Alice wins in 3 moves", &half_bar, "blunder: 1 wins", "Bob wins after 2 moves"],
    );
}

#[tokio::test]
async fn replay_marks_the_opening_and_slips_and_sums_them_up() {
    // The lengths from 24, 21, 20 and 15 are 9, 10, 9 and 8; from 15, taking 1 leaves 14, of 5.
    let replay = run("replay 24 --opening 3,1,5,1").await.success();
    let marks = [
        "slip: wins in 11 moves, not 9; 1 is better",
        "slip: loses in 6 moves, not 8; 3 is better",
        "the opening ends",
    ];
    assert_in_order(&replay, &marks);
    assert_in_order(
        &replay,
        &["Alice made no blunder and 1 slip (move 1).", "Bob made no blunder and 1 slip (move 4)."],
    );
    let crawl = run("replay 99 --alice take-one --bob take-one").await.success();
    assert_in_order(&crawl, &["slips (moves ", ", ...)."]);

    let past = run("replay 1000 --table-limit 999").await.success();
    assert_in_order(&past, &["can force a win", "after move 1, no slip", "not checked"]);
    assert!(!past.contains("perfect play"));
}

#[tokio::test]
async fn every_command_shows_slips_and_where_a_game_stops() {
    let slip = "slip: wins in 11 moves, not 9; 1 is better";
    for (args, input, phrase) in [
        ("moves 24", "", slip),
        ("play 24", "3\n", slip),
        ("solve 1000 --explain", "", "parity"),
        ("replay 10 --max-moves 2", "", "The game stops at 4 after 2 moves, with Alice to move."),
        ("replay 10 --max-moves 5", "", "Alice wins after 5 moves."),
        ("replay 10 --alice caller --opening=", "", "The game stops at 10 after 0 moves"),
        ("replay 10 --alice caller --opening 5", "", "The game stops at 4 after 2 moves"),
        ("replay 10 --alice caller --bob caller --opening 5", "", "1 move, with Bob to move."),
    ] {
        assert_in_order(&run_with_input(args, input.as_bytes()).await.success(), &[phrase]);
    }
}

#[tokio::test]
async fn a_command_says_once_that_it_went_past_the_table() {
    let server = Server::start("--table-limit 9").await;
    let advice = "--table-limit is 9, and may be up to 2147483647.";
    let of_moves = "a search chose the first take, and slips are not marked";
    for (command, note) in [
        ("solve 1000 1001", "the take is a search's choice, and may not be the best"),
        ("moves 1000 1001", of_moves),
        // Every move from it leads into the table.
        ("moves 10", of_moves),
        ("moves 8..10", of_moves),
    ] {
        let past = run(&format!("{command} --table-limit 9")).await;
        assert_eq!(past.stderr, format!("Past the table, {note}.\n{advice}\n"));
        assert!(!past.stdout.contains("search"), "{past:?}");
        let remote = run(&format!("{command} --server {}", server.address)).await;
        assert_eq!(remote.stderr, format!("Past the table, {note}.\n"));
        assert_eq!(run(command).await.stderr, "");
    }
    assert_eq!(run("moves 9 --table-limit 9").await.stderr, "");

    run("solve 10 --method table --table-limit 9").await.assert_failure(2, &["only 9", advice]);
    let too_deep = run("solve 1e6 --method memoized-search --table-limit 9").await;
    assert!(too_deep.stderr.contains("only 100000") && !too_deep.stderr.contains(advice));
}

#[tokio::test]
async fn the_note_about_the_table_stands_above_the_header() {
    let server = Server::start("--table-limit 9").await;
    for command in ["solve 8..11", "solve 8 9 10 --explain", "moves 8..10"] {
        for backend in ["--table-limit 9".to_owned(), format!("--server {}", server.address)] {
            // One file for both streams keeps their order, as a terminal does.
            let screen = tempfile::NamedTempFile::new().unwrap();
            let stream = || screen.as_file().try_clone().unwrap();
            let mut program = program(BINARY);
            program
                .args(format!("{command} {backend}").split(' '))
                .stdout(stream())
                .stderr(stream());
            Exit::of(program.spawn().unwrap()).await.success();
            let text = std::fs::read_to_string(&screen).unwrap();
            assert_eq!(text.rfind("Past the table, "), Some(0), "{text}");
        }
    }
    let piped = run_with_input("solve - --table-limit 9", b"9\n10\n11\n").await;
    assert_eq!(piped.stderr.matches("Past the table").count(), 1);
    assert_eq!(run("solve 10 --json --table-limit 9").await.stderr, "");
}

#[tokio::test]
async fn the_note_about_the_table_does_not_wait_for_the_end_of_a_long_run() {
    for command in ["solve", "moves"] {
        let mut child = launch(&format!("{command} 5..1e18 --table-limit 9"));
        let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(soon(notes.next_line()).await.unwrap().unwrap().starts_with("Past the table"));
    }
}

#[tokio::test]
async fn the_hint_and_the_review_name_the_take_that_solve_does() {
    let cell = |csv: String| csv.lines().nth(1).unwrap().split(',').nth(3).unwrap().to_owned();
    let take = cell(run("solve 1e8 --csv").await.success());
    let game = run_with_input("play 1e8", b"hint\n2\n").await.success();
    assert_in_order(&game, &[&format!("Take {take}: "), &format!("where {take} wins")]);

    let advised = cell(run("solve 1e18 --csv --look-ahead").await.success());
    let game = run("replay 1e18 --alice lookahead --max-moves 1 --csv").await;
    assert_eq!(cell(game.success()), advised);
}

#[tokio::test]
async fn moves_takes_several_boards() {
    let expected = [
        "board  take  leaves  winner  moves left",
        "    1  There is no move from 1, so Alice has lost.",
        "    2     1       1  Alice            0",
        "    4     1       3  Alice            2",
        "          2       2  Bob              1  blunder",
    ];
    assert_eq!(run("moves 1..2 4").await.success().lines().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn csv_has_the_schemas_names_exact_digits_and_empty_unknowns() {
    let answers = "n,winner,alice_wins,best_take,game_length,grundy_value,method,explanation\n";
    let moves = "number,player,before,take,after,expected_winner,moves_left,blunder,missed_take,moves_lost,better_take\n";
    for (args, header, rows) in [
        (
            "solve 2^63-25",
            answers,
            "9223372036854775783,PLAYER_BOB,false,1,,0,SOLVE_METHOD_PARITY,\n",
        ),
        ("solve 1E1 --table-limit 9", answers, "10,PLAYER_ALICE,true,5,,1,SOLVE_METHOD_PARITY,\n"),
        ("solve -", answers, ""),
        ("moves 1", moves, ""),
        ("replay 2", moves, "1,PLAYER_ALICE,2,1,1,PLAYER_ALICE,0,false,,,\n"),
        (
            "replay 24 --opening 3 --max-moves 1",
            moves,
            "1,PLAYER_ALICE,24,3,21,PLAYER_ALICE,10,false,,2,1\n",
        ),
    ] {
        assert_eq!(run(&format!("{args} --csv")).await.success(), format!("{header}{rows}"));
    }
    assert_in_order(
        &run("solve 9 --explain --csv").await.success(),
        &[",\"9 leads only to", ".\"\n"],
    );
}

#[tokio::test]
async fn the_process_answers_as_a_default_server_does() {
    let server = Server::start("--table-limit 1e7").await;
    for args in [
        "solve 1..25000 20000002 9999999..10000002 19999998..20000002 --json",
        "solve 20000000 --json",
        "solve 1e18 2^63-1",
        "moves 1e12",
        "solve 3 1e5 1e12 --explain --json",
        "solve 30 1e9 --method table",
        "solve 100000..100001 --method memoized-search --explain",
        "moves 14414400 1..3",
        "replay 1e8 --alice lookahead --bob lookahead --csv",
        "replay 1e15 --alice random --bob take-largest --seed -3 --opening 5,1 --json",
        "play 5040 --as bob --against random --seed 0",
    ] {
        let (local, remote) =
            (run(args).await, run(&format!("{args} --server {}", server.address)).await);
        assert!(!local.stdout.is_empty(), "{local:?}");
        // Only a local table is the user's to raise.
        let notes =
            local.stderr.split_inclusive('\n').filter(|it| !it.starts_with("--table-limit"));
        assert_eq!(
            (local.status, local.stdout, notes.collect()),
            (remote.status, remote.stdout, remote.stderr)
        );
    }
}

#[tokio::test]
async fn stdin_takes_columns_as_they_are_saved() {
    let expected = run("solve 12 1e3 7 --json").await.success();
    let windows = "\u{feff}12\r\n\r\n  1000\t\r\n7";
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [windows.as_bytes(), &utf16, b"\"12\",\n\"\",\n1000;\n7\n"] {
        assert_eq!(run_with_input("solve - --json", input).await.success(), expected);
    }
    let overlong = format!("{}12\n", "0".repeat(4095));
    for (input, answered, phrases) in [
        (&b"12\n\n1,000\n5\n"[..], 1, ["line 3", "\"1,000\" has a comma"]),
        (b"Board\n12\n", 0, ["line 1", "heading"]),
        (b"1.23E+15\n", 0, ["line 1", "spreadsheet"]),
        (b"1\r2\r", 0, ["line 1", "line ends"]),
        (b"4\n\xff\n", 1, ["line 2", "not a number"]),
        (overlong.as_bytes(), 0, ["line 1", "not a number"]),
    ] {
        let exit = run_with_input("solve - --json", input).await;
        exit.assert_failure(2, &phrases);
        assert_eq!(exit.stdout.lines().count(), answered);
    }
}

#[tokio::test]
async fn stdin_is_answered_line_by_line() {
    let mut child = launch("solve - --json");
    let mut lines = lines_of(&mut child);
    for n in [6, 7] {
        child.stdin.as_mut().unwrap().write_all(format!("{n}\n").as_bytes()).await.unwrap();
        assert!(next_line(&mut lines).await.unwrap().starts_with(&format!("{{\"n\":\"{n}\"")));
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    for args in
        ["solve 1..1e7", "solve 1..1e18 --json", "replay 1e18 --alice take-one --bob take-one"]
    {
        let mut child = launch(args);
        assert!(next_line(&mut lines_of(&mut child)).await.is_some());
        let exit = Exit::of(child).await;
        assert_eq!((exit.status.code(), &*exit.stderr), (Some(0), ""));
    }
}

#[tokio::test]
async fn bad_input_is_quoted_with_what_would_work() {
    for (args, phrases) in [
        ("solve 0", ["\"0\"", "from 1 to"]),
        ("solve -5", ["\"-5\"", "from 1 to"]),
        ("moves 1.5", ["\"1.5\"", "1_000_000"]),
        ("replay 1,000", ["\"1,000\"", "1_000_000"]),
        ("play 2^63", ["\"2^63\"", "to 9223372036854775807"]),
        ("solve 1e400", ["\"1e400\"", "too large"]),
        ("solve 20..1", ["\"20..1\"", "write 1..20"]),
        ("solve 5..", ["'5..'", "like 1..20"]),
        ("play 9 --against caller", ["caller", "random, lookahead]"]),
        ("replay 9 --bob greedy", ["greedy", "take-largest"]),
        ("replay 2002 --opening 1,001", ["\"001\" has a leading zero", "1001"]),
        ("replay 10 --opening 5,2", ["move 2", "2 does not divide 5"]),
        ("replay 10 --pace 5", ["\"5\"", "like 250ms"]),
        ("replay 10 --pace 2m", ["\"2m\"", "to 1m"]),
        ("solve 1e6 --method memoized-search", ["1000000", "reaches only 100000"]),
        ("solve 4 --server localhost", ["\"localhost\"", "127.0.0.1:50051"]),
    ] {
        let exit = run(args).await;
        exit.assert_failure(2, &phrases);
        assert_eq!(exit.stdout, "");
    }
}

#[tokio::test]
async fn an_absent_or_mute_server_is_named() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // Bound, so that no other test gets the port, but not listening.
    let absent = tokio::net::TcpSocket::new_v4().unwrap();
    absent.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut children = Vec::new();
    for address in [mute.local_addr().unwrap(), absent.local_addr().unwrap()] {
        for command in ["solve 4", "moves 4", "replay 4", "play 4", "health"] {
            children.push((address, launch(&format!("{command} --server {address}"))));
        }
    }
    for (address, child) in children {
        Exit::of(child).await.assert_failure(1, &[&format!("no answer from {address}")]);
    }
}

#[tokio::test]
async fn health_finds_the_server() {
    let server = Server::start("").await;
    let port = server.address.port();
    for address in [format!("localhost:{port}"), format!("http://127.0.0.1:{port}")] {
        assert!(run(&format!("health --server {address}")).await.success().contains("is serving"));
    }
    let probe =
        program(BINARY).arg("health").env("DIVISOR_GAME_LISTEN", format!("0.0.0.0:{port}")).spawn();
    assert_eq!(Exit::of(probe.unwrap()).await.success(), format!("127.0.0.1:{port} is serving\n"));
}

#[tokio::test]
async fn replay_survives_a_server_that_is_killed_and_started_again() {
    let args = "replay 900 --bob random --seed 5 --json";
    let mut server = Server::start("").await;
    let address = server.address;
    let mut child = launch(&format!("{args} --pace 100ms --server {address}"));
    let (mut lines, mut seen) = (lines_of(&mut child), Vec::new());
    while let Some(line) = next_line(&mut lines).await {
        seen.push(line);
        if [2, 6].contains(&seen.len()) {
            server.child.kill().await.unwrap();
            server = Server::start(&format!("--listen {address}")).await;
        }
    }
    Exit::of(child).await.success();
    assert!(seen.len() > 10);
    assert_eq!(seen, run(args).await.success().lines().collect::<Vec<_>>());
}

#[tokio::test]
async fn replay_reports_a_refusal_in_the_stream_as_a_refusal() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let child = launch(&format!("replay 4 --server {}", listener.local_addr().unwrap()));
    let (socket, _) = soon(listener.accept()).await.unwrap();
    let mut connection = h2::server::handshake(socket).await.unwrap();
    let (_request, mut respond) = soon(connection.accept()).await.unwrap().unwrap();
    let mut trailers = http::HeaderMap::new();
    tonic::Status::invalid_argument("no such game").add_header(&mut trailers).unwrap();
    let mut body = respond.send_response(http::Response::new(()), false).unwrap();
    body.send_trailers(trailers).unwrap();

    // The connection sends only while it is polled.
    let (exit, _) = tokio::join!(Exit::of(child), connection.accept());
    assert_eq!((exit.status.code(), &*exit.stderr), (Some(2), "error: no such game\n"));
}

#[tokio::test]
async fn play_explains_hints_undoes_and_names_the_first_blunder() {
    let game = run_with_input("play 10", b"undo\n3\nten\nhint\n1\nundo\n5\n2\n").await.success();
    assert_in_order(
        &game,
        &[
            "The board shows 10. Take 1, 2 or 5: undo\nYou have no move to undo",
            "3 does not divide 10",
            "\"ten\" is not a number",
            "Take 5: you win in 5 moves",
            "You take 1, which leaves 9",
            "Your take of 1 is undone",
            "You take 5, which leaves 5.\nBob takes 1, which leaves 4",
            "Bob wins after 4 moves",
            "first blunder was move 3: you took 2 from 4, where 1 wins",
        ],
    );
    let game = run_with_input("play 3 --as bob", b"undo\n1\n").await.success();
    assert_in_order(
        &game,
        &["Alice takes 1", "no move to undo", "You win as Bob after 2", "no blunder"],
    );
    assert_in_order(&run("play 1").await.success(), &["Bob wins after 0 moves"]);
    assert_in_order(&run("play 1 --as bob").await.success(), &["You win as Bob"]);
}

#[tokio::test]
async fn play_ends_cleanly_without_input() {
    assert_in_order(&run("play 10").await.success(), &["The game stops at 10", "no blunder"]);
}

#[cfg(unix)]
#[tokio::test]
async fn play_ends_cleanly_on_an_interrupt() {
    let mut child = launch("play 10");
    let (_open, mut lines) = (child.stdin.take(), lines_of(&mut child));
    next_line(&mut lines).await;
    signal(&child, Signal::SIGINT);
    while !next_line(&mut lines).await.unwrap().starts_with("The game stops at 10") {}
    Exit::of(child).await.success();
}

#[tokio::test]
async fn help_has_an_example_for_each_command() {
    for command in ["serve", "solve", "moves", "replay", "play", "health"] {
        for args in ["--help".to_owned(), format!("{command} --help")] {
            assert_in_order(
                &run(&args).await.success(),
                &["Example", &format!("divisor-game {command}")],
            );
        }
    }
}

#[tokio::test]
async fn a_level_is_a_percent_and_play_names_the_seed_that_it_picks() {
    let random = run("replay 1000 --alice random --bob random --seed 5").await.success();
    for percent in ["100", "100%"] {
        assert_eq!(
            run(&format!("replay 1000 --random-percent {percent} --seed 5")).await.success(),
            random
        );
    }
    for command in ["replay", "play"] {
        for percent in ["101", "-1", "0.25"] {
            run(&format!("{command} 9 --random-percent {percent}"))
                .await
                .assert_failure(2, &["0 to 100"]);
        }
    }

    for opponent in ["--random-percent 100", "--against random"] {
        let (game, ones) = (format!("play 720721 --table-limit 9 {opponent}"), "1\n".repeat(9));
        let first = run_with_input(&game, ones.as_bytes()).await.success();
        let line = first.lines().find(|line| line.contains("--seed")).unwrap();
        let seed = line.rsplit(' ').next().unwrap();
        let again = run_with_input(&format!("{game} --seed {seed}"), ones.as_bytes()).await;
        assert_eq!(again.success(), first.replace(&format!("{line}\n"), ""));
    }
    assert!(!run("play 9").await.success().contains("--seed"));
}

#[tokio::test]
async fn a_review_names_the_moves_that_it_could_not_check() {
    let judged = async |opening| {
        let flags = "--table-limit 24 --alice caller --bob caller";
        run(&format!("replay 26 --opening {opening} {flags}")).await.success()
    };
    let sides = ["Alice made no blunder.", "Bob made no blunder."];
    assert_in_order(
        &judged("13").await,
        &[sides[0], sides[1], "Move 1 was", "not checked for slips"],
    );
    let alice = "Alice made no blunder and, after move 2, 1 slip (move 3).";
    assert_in_order(&judged("1,1,3").await, &[alice, sides[1], "Moves 1 to 2 were"]);

    let played = run_with_input("play 26 --table-limit 24 --against take-one", b"1\n1\n").await;
    assert_in_order(&played.success(), &["You made no blunder.", "Moves 1 to 2 were"]);
    assert!(!run("replay 24 --table-limit 24").await.success().contains("not checked"));
}

#[tokio::test]
async fn a_range_needs_exactly_two_ends() {
    for range in ["2..20..2", "1..", "..5"] {
        run(&format!("solve {range}")).await.assert_failure(2, &["two ends and no step"]);
    }
}
