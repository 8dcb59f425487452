//! The bottom-up DP that fills the table.
//!
//! No board is factored. Instead each take is offered to its multiples: board n is offered
//! the score of n − take, and keeps the highest. Only odd takes are offered, since an odd
//! board has no others, and an even take from an even board never wins.
//!
//! Boards are finished a block at a time. A take of two blocks or more reaches back past
//! the block in hand, so those ([`far`]) are offered to the next block on a second thread,
//! while the smaller ones ([`near`]) finish this block in order.

mod far;
mod near;
pub mod score;

use self::near::Near;

/// The block size that shares the work about evenly between the two threads. It is fitted to
/// measurements: a larger table reaches further back, and so needs larger blocks.
pub fn block_for(boards: usize) -> usize {
    (boards.isqrt() * 3 / 4).next_power_of_two().clamp(1024, near::MAX_BLOCK)
}

/// Fills in the score of every board, telling `progress` how many are done. `scores` starts
/// as all [`score::NONE`]. `block` is a power of two, and changes only the speed.
pub fn fill(scores: &mut [u8], block: usize, mut progress: impl FnMut(usize) + Send) {
    let mut near = Near::new(block);
    for start in (0..scores.len()).step_by(block) {
        let (done, rest) = scores.split_at_mut(start);
        let mut blocks = rest.chunks_mut(block);
        let (this, next) = (blocks.next().unwrap_or_default(), blocks.next().unwrap_or_default());
        rayon::join(|| near.finish_block(start, this), || far::offer(done, block, next));
        score::assert_no_overflow(start, this);
        progress(start + this.len() - 1);
    }
}
