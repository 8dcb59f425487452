//! Offers the takes below two blocks, and finishes the boards in order.
//!
//! A take t may be offered to n as soon as n − t is finished. So once every board below `now`
//! is, t may be offered to its first multiple at or after `now`. Doing that at least once
//! every t boards misses no multiple, and an offer made twice changes nothing.
//!
//! Offers are made between steps of 8 boards. Group k holds the odd takes from 8k to 8k + 8, and so
//! needs a turn at least every k steps. It gets one every 2^j steps, or every 3 × 2^j if that fits.
//! Those that are due are then the first few of two lists, and no branch depends on which boards
//! they divide. The takes 1, 3, 5 and 7 are tried board by board.

use std::array;

use super::score;

pub const MAX_BLOCK: usize = 1 << 16;

const STEP: usize = 8;
const SMALL_TAKES: [usize; 3] = [3, 5, 7];
/// After this many boards, the pattern of the small takes' multiples repeats.
const CYCLE: usize = 3 * 5 * 7;

pub struct Near {
    block: usize,
    window: Window,
    /// The groups 1, 2, 4, 5, 8 to 11, … and the groups 3, 6, 7, 12 to 15, …
    lists: [Vec<Group>; 2],
    /// For each place in the cycle, a mask for each small take: all ones if it divides.
    divides: [[u8; 3]; CYCLE + STEP],
}

impl Near {
    pub fn new(block: usize) -> Self {
        assert!(block.is_power_of_two() && (STEP..=MAX_BLOCK).contains(&block));
        // The second list has those whose second binary digit is 1.
        let in_first = |k: &usize| (2 * k) >> k.ilog2() == 2;
        let lists = <[Vec<_>; 2]>::from((1..2 * block / STEP).partition(in_first))
            .map(|list| list.into_iter().map(Group::new).collect());
        let mask = |n: usize, take| if n.is_multiple_of(take) { u8::MAX } else { score::NONE };
        let divides = array::from_fn(|n| SMALL_TAKES.map(|take| mask(n, take)));
        Self { block, window: Window::new(), lists, divides }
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
            // The largest power of two that divides `step`.
            let power = step & step.wrapping_neg();
            offer_all(window, now, &mut self.lists[0], power);
            if step.is_multiple_of(3) {
                offer_all(window, now, &mut self.lists[1], (2 * power).saturating_sub(1));
            }
            finish_step(window, now, &self.divides[now % CYCLE..][..STEP]);
        }
        scores.copy_from_slice(window.slice(start, scores.len()));
    }
}

/// Four takes, for the vector unit, and the multiple that each was last offered to.
struct Group {
    takes: [u32; 4],
    multiples: [u32; 4],
}

impl Group {
    fn new(k: usize) -> Self {
        let takes = [1, 3, 5, 7].map(|odd| (STEP * k + odd) as u32);
        Self { takes, multiples: takes }
    }

    /// Offers each take to its first multiple at or after `now`. Less than one take has passed
    /// since its last turn, so that is the same multiple or the next.
    fn offer(&mut self, window: &mut Window, now: u32) {
        let Self { takes, multiples } = self;
        // All ones where the multiple is behind. An `if` would often be mispredicted.
        let behind = multiples.map(|n| (n.wrapping_sub(now).cast_signed() >> 31).cast_unsigned());
        *multiples = array::from_fn(|i| multiples[i] + (takes[i] & behind[i]));
        let offers: [u8; 4] = array::from_fn(|i| *window.at((multiples[i] - takes[i]) as usize));
        for (n, offer) in (*multiples).into_iter().zip(offers) {
            let best = window.at(n as usize);
            *best = offer.max(*best);
        }
    }
}

/// Gives the first `due` groups their turn.
fn offer_all(window: &mut Window, now: usize, list: &mut [Group], due: usize) {
    for group in list.iter_mut().take(due) {
        group.offer(window, now as u32);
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
