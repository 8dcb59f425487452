//! Splits a composite number by Pollard's rho, in Brent's form.
//!
//! The walk x → x² + c repeats modulo an unknown prime p after about √p steps. The gap between
//! two of its values is then a multiple of p, which a gcd with the number reveals.

/// How many gaps are multiplied together for one gcd, which costs as much as dozens of steps.
const BATCH: u64 = 128;

/// A divisor of `n` other than 1 and `n`, which must be odd and composite. Adds the steps that
/// were walked to `steps`.
pub fn split(n: u64, steps: &mut u64) -> u64 {
    // The square of a large prime would be the slowest number of all, with only one prime to find.
    let root = n.isqrt();
    if root * root == n {
        return root;
    }
    let inverse = inverse(n);
    // A walk fails if it repeats modulo every prime at the same step. Another constant won't.
    (1..)
        .map(|constant| Walk { n, inverse, constant }.find_divisor(steps))
        .find(|&divisor| divisor != n)
        .expect("the constants never run out")
}

/// The inverse of an odd number modulo 2^64. Each round of Newton's method doubles the bits that
/// are right, and the number is its own inverse in the last three.
pub const fn inverse(odd: u64) -> u64 {
    let mut inverse = odd;
    while odd.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(inverse)));
    }
    inverse
}

struct Walk {
    n: u64,
    inverse: u64,
    constant: u64,
}

impl Walk {
    /// A divisor above 1, which is `n` itself if the walk fails.
    fn find_divisor(&self, steps: &mut u64) -> u64 {
        let mut x = 2;
        let mut lap = BATCH;
        loop {
            // Laps double, so the anchor soon lies on the cycle, and a lap then comes back to it.
            let anchor = x;
            for _ in 0..lap / BATCH {
                let (batch_start, mut product) = (x, 1);
                for _ in 0..BATCH {
                    x = self.next(x);
                    product = self.multiply(product, x.abs_diff(anchor));
                }
                *steps += BATCH;
                match gcd(product, self.n) {
                    1 => {}
                    divisor if divisor < self.n => return divisor,
                    _ => return self.retrace(batch_start, anchor, steps),
                }
            }
            lap *= 2;
        }
    }

    /// Walks a batch that has found every prime again, to find the first of them alone.
    fn retrace(&self, mut x: u64, anchor: u64, steps: &mut u64) -> u64 {
        loop {
            x = self.next(x);
            *steps += 1;
            let divisor = gcd(x.abs_diff(anchor), self.n);
            if divisor > 1 {
                return divisor;
            }
        }
    }

    /// The sum may pass `n` a little. As `n` has only 63 bits, the next product still reduces.
    fn next(&self, x: u64) -> u64 {
        self.multiply(x, x) + self.constant
    }

    /// Montgomery's product, a × b / 2^64 modulo `n`, which needs no division. The power of two
    /// changes no gcd with an odd number, so nothing has to be converted to or from that form.
    fn multiply(&self, a: u64, b: u64) -> u64 {
        let (low, high) = a.carrying_mul(b, 0);
        let (_, excess) = low.wrapping_mul(self.inverse).carrying_mul(self.n, 0);
        if high < excess { high + self.n - excess } else { high - excess }
    }
}

/// Stein's algorithm, which needs no division either.
fn gcd(mut a: u64, mut odd: u64) -> u64 {
    while a != 0 {
        a >>= a.trailing_zeros();
        (a, odd) = (a.abs_diff(odd), a.min(odd));
    }
    odd
}
