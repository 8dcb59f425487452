//! Offers the takes below two blocks, and finishes the boards in order.
//!
//! A take t may be offered to n as soon as n − t is finished. So once every board below `now`
//! is, t may be offered to its first multiple at or after `now`. Doing that at least once
//! every t boards misses no multiple, and an offer made twice changes nothing.
//!
//! The takes from p to 2p, for a power of two p, are therefore offered whenever p divides
//! `now`. Those that are due are always the first few of one list, and no branch depends on
//! which boards they divide. The takes 1, 3, 5 and 7 are tried board by board.

use std::array;

use super::score;

pub const MAX_BLOCK: usize = 1 << 17;

/// The boards that are finished between two rounds of offers.
const STEP: usize = 8;
/// Takes are handled four at a time, for the vector unit. Four odd ones span 8 numbers.
const GROUP_SPAN: usize = 8;
const SMALL_TAKES: [usize; 3] = [3, 5, 7];
/// After this many boards, the pattern of the small takes' multiples repeats.
const CYCLE: usize = 3 * 5 * 7;

pub struct Near {
    block: usize,
    window: Window,
    /// The multiple that each of the takes 9, 11, 13, … was last offered to, in fours.
    multiples: Vec<[u32; 4]>,
    /// For each place in the cycle, a mask for each small take: all ones if it divides.
    divides: [[u8; 3]; CYCLE + STEP],
}

impl Near {
    pub fn new(block: usize) -> Self {
        assert!(block.is_power_of_two() && (STEP..=MAX_BLOCK).contains(&block));
        let multiples = (0..(2 * block - STEP) / GROUP_SPAN).map(takes_in_group).collect();
        let mask = |n: usize, take| if n.is_multiple_of(take) { u8::MAX } else { score::NONE };
        let divides = array::from_fn(|n| SMALL_TAKES.map(|take| mask(n, take)));
        Self { block, window: Window::new(), multiples, divides }
    }

    /// Turns the next block's `scores` from the far takes' best offers into finished ones.
    pub fn finish_block(&mut self, start: usize, scores: &mut [u8]) {
        let (window, block) = (&mut self.window, self.block);
        // Offers reach two blocks ahead, where the window still holds boards long past.
        window.slice(start + 2 * block, block).fill(score::NONE);
        for (best, &offer) in window.slice(start, block).iter_mut().zip(&*scores) {
            *best = offer.max(*best);
        }
        for step in start / STEP..(start + block) / STEP {
            let now = step * STEP;
            // The largest power of two that divides `now`, up to one block.
            let period = 1 << (now | block).trailing_zeros();
            let due = &mut self.multiples[..(2 * period - STEP) / GROUP_SPAN];
            for (group, multiples) in due.iter_mut().enumerate() {
                offer(window, now as u32, takes_in_group(group), multiples);
            }
            finish_step(window, now, &self.divides[now % CYCLE..][..STEP]);
        }
        scores.copy_from_slice(window.slice(start, scores.len()));
    }
}

fn takes_in_group(group: usize) -> [u32; 4] {
    [9, 11, 13, 15].map(|take| take + (GROUP_SPAN * group) as u32)
}

/// Offers each take to its first multiple at or after `now`. Less than one take has passed
/// since its last turn, so that is the same multiple or the next.
fn offer(window: &mut Window, now: u32, takes: [u32; 4], multiples: &mut [u32; 4]) {
    // All ones where the multiple is behind. An `if` would often be mispredicted.
    let is_behind = multiples.map(|n| (n.wrapping_sub(now).cast_signed() >> 31).cast_unsigned());
    *multiples = array::from_fn(|i| multiples[i] + (takes[i] & is_behind[i]));
    for (n, take) in (*multiples).into_iter().zip(takes) {
        let offer = *window.at((n - take) as usize);
        let best = window.at(n as usize);
        *best = offer.max(*best);
    }
}

fn finish_step(window: &mut Window, now: usize, divides: &[[u8; 3]]) {
    // The last step's scores and this one's, where the compiler can keep them in registers.
    let mut scores = [score::NONE; 2 * STEP];
    scores[..STEP].copy_from_slice(window.slice(now.wrapping_sub(STEP), STEP));
    for (i, (best, divides)) in window.slice(now, STEP).iter_mut().zip(divides).enumerate() {
        let offers = (0..3).map(|k| scores[STEP + i - SMALL_TAKES[k]] & divides[k]);
        let offer = offers.fold(*best, u8::max).max(scores[STEP + i - 1]);
        *best = if i.is_multiple_of(2) { score::of_even(offer) } else { score::of_odd(offer) };
        scores[STEP + i] = *best;
    }
}

/// The boards around `now`, in a ring: finished scores behind it, best offers ahead. Its size
/// is a constant power of two, so that an index needs no bounds check.
struct Window(Box<[u8; Self::LEN]>);

impl Window {
    /// Takes reach two blocks either side of the block in hand, which makes five.
    const LEN: usize = 8 * MAX_BLOCK;

    fn new() -> Self {
        Self(vec![score::NONE; Self::LEN].try_into().expect("the length is right"))
    }

    fn at(&mut self, board: usize) -> &mut u8 {
        &mut self.0[board % Self::LEN]
    }

    /// The slice lies within one block, so it does not wrap.
    fn slice(&mut self, start: usize, len: usize) -> &mut [u8] {
        &mut self.0[start % Self::LEN..][..len]
    }
}
