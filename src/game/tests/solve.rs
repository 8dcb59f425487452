use super::{board, naive, table};
use crate::game::ranking::best_take;
use crate::game::{
    self, BeyondLimit, Board, Effort, Player, Solution, SolveMethod, Table, explain,
};

const METHODS: [SolveMethod; 3] = [SolveMethod::Table, SolveMethod::Parity, SolveMethod::Search];

fn solve(
    table: &Table,
    board: Board,
    method: Option<SolveMethod>,
) -> Result<Solution, BeyondLimit> {
    method.map_or(Ok(()), |method| method.check_reach(table, board))?;
    Ok(game::solve(table, board, method, Effort::QUICK))
}

#[test]
fn every_method_agrees_with_the_rules() {
    let table = table(1000);
    let (wins, lengths, nim) = (naive::wins(1000), naive::lengths(1000), naive::nim_values(1000));
    for n in 1..=1000 {
        let best = naive::ranking(n, &wins, &lengths).first().map(|&x| x as i64);
        assert_eq!(board(n).nim_value(), nim[n], "n = {n}");
        for method in METHODS {
            let solution = solve(&table, board(n), Some(method)).unwrap();
            assert_eq!(
                (solution.winner == Player::Alice, solution.length, solution.best_take),
                (wins[n], Some(lengths[n]), best),
                "n = {n}, {method:?}"
            );
            assert_eq!(solution.method(), method);
        }
    }
}

#[test]
fn published_values_hold() {
    // LeetCode 1025
    let winner = |n| solve(&table(3), board(n), None).unwrap().winner;
    assert_eq!([winner(2), winner(3)], [Player::Alice, Player::Bob]);
    // OEIS A007814
    let nim: Vec<_> = (1..=16).map(|n| board(n).nim_value()).collect();
    assert_eq!(nim, [0, 1, 0, 2, 0, 1, 0, 3, 0, 1, 0, 2, 0, 1, 0, 4]);
    // Project Euler 509: the triples of boards that the first player wins.
    for (most, won) in [(10, 692), (100, 735_494)] {
        let values = || (1..=most).map(|n| board(n).nim_value());
        let sums =
            values().flat_map(|a| values().flat_map(move |b| values().map(move |c| a ^ b ^ c)));
        assert_eq!(sums.filter(|&sum| sum != 0).count(), won);
    }
}

#[test]
fn the_best_take_from_a_small_board_is_exact_with_any_table() {
    let (wins, lengths) = (naive::wins(700), naive::lengths(700));
    for limit in (1..=40).chain([99, 100, 255, 256]) {
        let table = table(limit);
        for n in 1..=700 {
            let best = naive::ranking(n, &wins, &lengths).first().map(|&x| x as i64);
            assert_eq!(best_take(&table, board(n)), best, "n = {n}, limit = {limit}");
        }
    }
}

#[test]
fn the_tempting_shortcuts_are_not_taken() {
    let table = table(100);
    assert_eq!(best_take(&table, board(24)), Some(1));
    assert_ne!(best_take(&table, board(15)), Some(1));
    assert_eq!(best_take(&table, board(4)), Some(1));
}

#[test]
fn the_search_reaches_its_limit_and_no_further() {
    let search = |n| solve(&table(1), board(n), Some(SolveMethod::Search));
    assert_eq!(search(100_000).unwrap().winner, Player::Alice);
    assert_eq!(search(99_999).unwrap().winner, Player::Bob);
    assert_eq!(search(100_001).unwrap_err().limit, 100_000);
}

#[test]
fn an_explanation_speaks_in_its_methods_terms() {
    let table = table(45);
    for (n, method, phrases) in [
        (
            10,
            SolveMethod::Table,
            ["10 leads to 5, which is lost", "wins fastest by taking 5, which leaves 5"],
        ),
        (
            9,
            SolveMethod::Table,
            ["9 leads only to 8 and 6, and both are won", "Bob wins, in 6 moves"],
        ),
        (3, SolveMethod::Table, ["3 leads only to 2, which is won", "3 is lost"]),
        (45, SolveMethod::Table, ["and 1 other board, and all are won", "45 is lost"]),
        (1, SolveMethod::Table, ["Bob wins", "There is no move from 1."]),
        (1000, SolveMethod::Parity, ["1000 is even, so Alice wins", "keeps the win by taking"]),
        (999, SolveMethod::Parity, ["only odd divisors", "999 is odd, so Bob wins"]),
        (3, SolveMethod::Search, ["visited 3 boards", "no such move from 3"]),
    ] {
        let text = explain(&table, &solve(&table, board(n), Some(method)).unwrap());
        assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{text}");
        assert_eq!(text.matches("has only odd divisors").count(), 1, "{text}");
        assert!(!text.contains("cannot move"), "{text}");
    }
}
