//! The divisors of any positive 63-bit number.

use smallvec::{SmallVec, smallvec};

use super::rho;

/// The odd primes up to 1,021. Past those, rho finds a prime sooner than trial division does.
const TRIAL_PRIMES: [TrialPrime; 171] = trial_primes();
/// The first of them, up to 97, are tried where a few divisors are needed quickly.
const FEW_PRIMES: usize = 24;

/// A prime factorisation: each prime with its exponent, smallest prime first.
#[derive(Default)]
pub struct Factors {
    powers: SmallVec<[(i64, u8); 8]>,
    /// How many steps of rho it took. That is a measure of time which no machine changes.
    pub steps: u64,
}

impl Factors {
    pub fn of(n: i64) -> Self {
        let (mut factors, rest) = Self::divide_out(n, &TRIAL_PRIMES);
        let mut primes: SmallVec<[u64; 8]> = SmallVec::new();
        let mut parts: SmallVec<[u64; 8]> = smallvec![rest];
        while let Some(part) = parts.pop().filter(|&part| part > 1) {
            if is_surely_prime(part, &TRIAL_PRIMES) || machine_prime::is_prime_wc(part) {
                primes.push(part);
            } else {
                let divisor = rho::split(part, &mut factors.steps);
                parts.extend([divisor, part / divisor]);
            }
        }
        primes.sort_unstable();
        for same in primes.chunk_by(|a, b| a == b) {
            factors.push(same[0], same.len() as u32);
        }
        factors
    }

    /// The smallest primes of `n`, and the rest of it as if that were prime too. Also says whether
    /// it surely is.
    pub fn by_trial_division(n: i64) -> (Self, bool) {
        let primes = &TRIAL_PRIMES[..FEW_PRIMES];
        let (mut factors, rest) = Self::divide_out(n, primes);
        factors.push(rest, (rest > 1).into());
        (factors, is_surely_prime(rest, primes))
    }

    /// The powers of 2 and of `primes` in `n`, and what is left: 1, a prime, or a product of
    /// larger primes.
    fn divide_out(n: i64, primes: &[TrialPrime]) -> (Self, u64) {
        debug_assert!(n >= 1);
        let mut factors = Self::default();
        factors.push(2, n.trailing_zeros());
        let mut rest = n as u64 >> n.trailing_zeros();
        for trial in primes {
            if rest < trial.square {
                break;
            }
            let mut power = 0;
            while let Some(quotient) = trial.divide(rest) {
                (rest, power) = (quotient, power + 1);
            }
            factors.push(trial.prime, power);
        }
        (factors, rest)
    }

    fn push(&mut self, prime: u64, power: u32) {
        if power > 0 {
            self.powers.push((prime as i64, power as u8));
        }
    }

    pub fn smallest_prime(&self) -> Option<i64> {
        self.powers.first().map(|&(prime, _)| prime)
    }

    pub fn divisor_count(&self) -> u64 {
        self.powers.iter().map(|&(_, power)| u64::from(power) + 1).product()
    }

    /// Every divisor. The first is 1 and the last is the number itself.
    pub fn divisors(&self) -> SmallVec<[i64; 32]> {
        let mut divisors = smallvec![1];
        for &(prime, power) in &self.powers {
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
        for &(prime, power) in &self.powers {
            let radix = u64::from(power) + 1;
            divisor *= prime.pow((index % radix) as u32);
            index /= radix;
        }
        divisor
    }
}

/// Whether a number that none of `primes` divides is too small to be a product of larger ones.
fn is_surely_prime(rest: u64, primes: &[TrialPrime]) -> bool {
    primes.last().is_some_and(|largest| rest < largest.square)
}

/// An odd prime, ready to be divided by with one multiplication.
#[derive(Clone, Copy)]
struct TrialPrime {
    prime: u64,
    square: u64,
    inverse: u64,
    largest_quotient: u64,
}

impl TrialPrime {
    const fn new(prime: u64) -> Self {
        let (inverse, largest_quotient) = (rho::inverse(prime), u64::MAX / prime);
        Self { prime, square: prime * prime, inverse, largest_quotient }
    }

    /// Multiplying by the inverse shuffles the 64-bit numbers. It takes each multiple of the prime
    /// to its quotient, and so every other number to something larger.
    const fn divide(&self, n: u64) -> Option<u64> {
        let quotient = n.wrapping_mul(self.inverse);
        if quotient <= self.largest_quotient { Some(quotient) } else { None }
    }
}

const fn trial_primes<const COUNT: usize>() -> [TrialPrime; COUNT] {
    let mut primes = [TrialPrime::new(3); COUNT];
    let (mut found, mut odd) = (0, 3);
    while found < COUNT {
        if machine_prime::is_prime(odd) {
            primes[found] = TrialPrime::new(odd);
            found += 1;
        }
        odd += 2;
    }
    primes
}
