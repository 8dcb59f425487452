//! The kinds of 63-bit board that are hardest to factor.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::Rng;

/// A product of primes of one size, each to its exponent.
#[derive(Clone, Copy)]
pub struct Kind {
    #[allow(dead_code, reason = "only the benchmark prints it")]
    pub name: &'static str,
    pub exponents: &'static [usize],
}

pub const KINDS: [Kind; 6] = [
    Kind { name: "p³", exponents: &[3] },
    Kind { name: "p⁴", exponents: &[4] },
    Kind { name: "p⁵", exponents: &[5] },
    Kind { name: "p²q", exponents: &[2, 1] },
    Kind { name: "pqr", exponents: &[1, 1, 1] },
    Kind { name: "pq", exponents: &[1, 1] },
];

impl Kind {
    /// The primes of one such board, each as often as it divides the board.
    pub fn draw_primes(self, generator: &mut SplitMix64) -> Vec<i64> {
        let degree: usize = self.exponents.iter().sum();
        let largest = 2_f64.powf(63.0 / degree as f64) as u64 - 1;
        let mut prime = || loop {
            let candidate = largest - generator.next_u64() % (largest / 2);
            if machine_prime::is_prime(candidate) {
                return candidate as i64;
            }
        };
        self.exponents.iter().flat_map(|&exponent| vec![prime(); exponent]).collect()
    }
}
