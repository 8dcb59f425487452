//! The bottom-up DP that fills the table.
//!
//! No board is factored. Each take is offered to its multiples instead, block by
//! block. Only odd takes are offered: an odd board has no others, and an even take
//! from an even board never wins.

const BLOCK: usize = 1 << 13;

/// Fills `lengths[n]` for every board n ≥ 1. `lengths` must be all zeros.
pub fn fill(lengths: &mut [u8], mut progress: impl FnMut(usize)) {
    let len = lengths.len();
    // Until a board is finished, its entry holds the best length offered so far.
    lengths.iter_mut().step_by(2).for_each(|even| *even = u8::MAX);
    for start in (0..len).step_by(BLOCK) {
        let end = len.min(start + BLOCK);
        // A take of a block or more reaches back into finished blocks.
        for cofactor in 2..=end / BLOCK {
            let first = start.div_ceil(cofactor).max(BLOCK) | 1;
            for take in (first..end.div_ceil(cofactor)).step_by(2) {
                offer(lengths, take * cofactor, take);
            }
        }
        // Smaller ones run in order: a take is offered once the board it leaves is done.
        let mut small: Vec<Vec<usize>> = vec![Vec::new(); end - start];
        for take in (1..BLOCK).step_by(2) {
            for n in (start.next_multiple_of(take).max(2 * take)..end).step_by(take) {
                small[n - start].push(take);
            }
        }
        for n in start.max(2)..end {
            small[n - start].iter().for_each(|&take| offer(lengths, n, take));
            lengths[n] = lengths[n].checked_add(1).expect("a length fits in a byte");
        }
        progress(end - 1);
    }
}

fn offer(lengths: &mut [u8], n: usize, take: usize) {
    let choose = if n.is_multiple_of(2) { u8::min } else { u8::max };
    lengths[n] = choose(lengths[n], lengths[n - take]);
}
