//! The divisors of any positive 63-bit number.

use smallvec::{SmallVec, smallvec};

pub const LARGEST_TRIAL_PRIME: i64 = 97;
const TRIAL_PRIMES: [i64; 24] =
    [3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89, 97];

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

    /// The small primes of an odd number, and the rest of it as if that were prime too. Also says
    /// whether it surely is.
    pub fn by_trial_division(mut n: i64) -> (Self, bool) {
        let mut factors = SmallVec::new();
        for prime in TRIAL_PRIMES {
            let mut power = 0;
            while n % prime == 0 {
                (n, power) = (n / prime, power + 1);
            }
            if power > 0 {
                factors.push((prime, power));
            }
        }
        factors.extend((n > 1).then_some((n, 1)));
        (Self(factors), n < LARGEST_TRIAL_PRIME.pow(2))
    }

    /// A prime counts as often as it divides the number. For a prime or 1, this is 1.
    pub fn second_largest_prime(&self) -> i64 {
        match self.0[..] {
            [.., (prime, 2..)] | [.., (prime, _), _] => prime,
            _ => 1,
        }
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
