//! The divisors of any positive 63-bit number.

use smallvec::{SmallVec, smallvec};

/// A prime factorisation: each prime with its exponent, smallest prime first.
pub struct Factors(SmallVec<[(i64, u8); 8]>);

impl Factors {
    pub fn of(n: i64) -> Self {
        debug_assert!(n >= 1);
        let mut factors = SmallVec::new();
        if n > 1 {
            let found = machine_factor::factorize(n as u64);
            factors.extend((0..found.len).map(|i| (found.factors[i] as i64, found.powers[i])));
            factors.sort_unstable();
        }
        Self(factors)
    }

    pub fn smallest_prime(&self) -> Option<i64> {
        self.0.first().map(|&(prime, _)| prime)
    }

    pub fn divisor_count(&self) -> u64 {
        self.0.iter().map(|&(_, power)| u64::from(power) + 1).product()
    }

    /// Every divisor. The first is 1 and the last is the number itself.
    pub fn divisors(&self) -> SmallVec<[i64; 32]> {
        let mut divisors = smallvec![1];
        for &(prime, power) in &self.0 {
            for i in 0..divisors.len() * usize::from(power) {
                divisors.push(divisors[i] * prime);
            }
        }
        divisors
    }

    /// `self.divisors()[index]`, without the list: the digits of `index`, in mixed
    /// radix, are the exponents.
    pub fn divisor(&self, mut index: u64) -> i64 {
        let mut divisor = 1;
        for &(prime, power) in &self.0 {
            let radix = u64::from(power) + 1;
            divisor *= prime.pow((index % radix) as u32);
            index /= radix;
        }
        divisor
    }
}
