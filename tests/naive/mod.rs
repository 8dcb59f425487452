//! The game straight from its rules, trying every x below n. Every test takes its
//! expected values from here or from published data.

#![allow(dead_code, reason = "each test binary uses its own part")]

pub fn takes(n: usize) -> impl Iterator<Item = usize> {
    (1..n).filter(move |&x| n.is_multiple_of(x))
}

/// Whether the player to move wins, indexed by board.
pub fn wins(limit: usize) -> Vec<bool> {
    let mut wins = vec![false; limit + 1];
    for n in 2..=limit {
        wins[n] = takes(n).any(|x| !wins[n - x]);
    }
    wins
}

/// The textbook DP for game lengths, indexed by board.
pub fn lengths(limit: usize) -> Vec<u8> {
    let mut lengths = vec![0_u8; limit + 1];
    for n in 2..=limit {
        let next: Vec<u8> = takes(n).map(|x| lengths[n - x]).collect();
        let fastest_win = next.iter().filter(|length| length.is_multiple_of(2)).min();
        lengths[n] = 1 + fastest_win.or(next.iter().max()).unwrap();
    }
    lengths
}

/// The least value that no move reaches, indexed by board.
pub fn nim_values(limit: usize) -> Vec<u32> {
    let mut values = vec![0; limit + 1];
    for n in 2..=limit {
        values[n] = (0..).find(|&value| takes(n).all(|x| values[n - x] != value)).unwrap();
    }
    values
}

/// The takes from `n`, best first.
pub fn ranking(n: usize, wins: &[bool], lengths: &[u8]) -> Vec<usize> {
    let left = |x: &usize| lengths[n - x];
    let (mut losing, mut winning): (Vec<_>, Vec<_>) = takes(n).partition(|x| wins[n - x]);
    winning.sort_by(|a, b| left(a).cmp(&left(b)).then(b.cmp(a)));
    losing.sort_by(|a, b| left(b).cmp(&left(a)).then(a.cmp(b)));
    [winning, losing].concat()
}
