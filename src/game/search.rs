//! A top-down search from the rules alone, with a memo of its own.

use super::Board;

/// The largest board searched, which bounds the time and memory of one search.
pub const LIMIT: u32 = 100_000;

pub struct Outcome {
    /// Whether the player to move wins.
    pub won: bool,
    /// How many different boards were decided on the way.
    pub visited: usize,
}

/// Decides `root`, which is at most [`LIMIT`].
pub fn search(root: Board) -> Outcome {
    let index = |board: Board| board.get() as usize;
    let mut memo: Vec<Option<bool>> = vec![None; index(root) + 1];
    let mut visited = 0;

    // The search goes as deep as the board is large, so it keeps its own stack.
    // `untried` holds the takes of all boards on the path; each knows where its own start.
    let mut path = vec![(root, 0)];
    let mut untried: Vec<i64> = root.takes().collect();
    while let Some(&(board, own)) = path.last() {
        let next = untried[own..].last().map(|&take| board.after(take));
        let won = match next.map(|after| (after, memo[index(after)])) {
            Some((after, None)) => {
                path.push((after, untried.len()));
                untried.extend(after.takes());
                continue;
            }
            Some((_, Some(true))) => {
                untried.pop();
                continue;
            }
            Some((_, Some(false))) => true,
            None => false,
        };
        memo[index(board)] = Some(won);
        visited += 1;
        untried.truncate(own);
        path.pop();
    }
    Outcome { won: memo[index(root)] == Some(true), visited }
}
