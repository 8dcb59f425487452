//! Offers the takes of two blocks or more.

/// Offers them to the boards in `best`, which start one block after those that are `done`.
///
/// These takes are many and have few multiples in a block. Their cofactors, n / take, are
/// few, so the loop runs over those.
pub fn offer(done: &[u8], block: usize, best: &mut [u8]) {
    let (start, smallest_take) = (done.len() + block, 2 * block);
    for cofactor in 2..=(start + best.len()) / smallest_take {
        // The first odd take that, times this cofactor, lands in the block.
        let take = start.div_ceil(cofactor).max(smallest_take) | 1;
        // The board's place in `best`, and the board that the take leaves. That one is done,
        // since it lies at least two blocks back.
        let (mut at, mut after) = (take * cofactor - start, take * cofactor - take);
        while let Some(best) = best.get_mut(at) {
            *best = done[after].max(*best);
            // On to the next odd take.
            at += 2 * cofactor;
            after += 2 * cofactor - 2;
        }
    }
}
