//! The plain DP, which lists every divisor of every n from a smallest-prime-factor sieve.

/// Game lengths, indexed by board.
pub fn lengths(limit: usize) -> Vec<u8> {
    // 0 marks a prime.
    let mut smallest = vec![0_u16; limit + 1];
    for p in 2..=limit.isqrt() {
        if smallest[p] == 0 {
            let unmarked = smallest[p * p..].iter_mut().step_by(p).filter(|mark| **mark == 0);
            unmarked.for_each(|mark| *mark = p as u16);
        }
    }
    let mut lengths = vec![0_u8; limit + 1];
    let mut divisors = Vec::new();
    for n in 2..=limit {
        divisors.clear();
        divisors.push(1);
        let (mut rest, mut last_prime, mut run) = (n as u32, 0, 0);
        while rest > 1 {
            let prime = match smallest[rest as usize] {
                0 => rest,
                prime => prime.into(),
            };
            if prime != last_prime {
                (last_prime, run) = (prime, divisors.len());
            }
            for i in divisors.len() - run..divisors.len() {
                divisors.push(divisors[i] * prime);
            }
            rest /= prime;
        }
        divisors.pop();
        let (mut fastest_win, mut longest) = (u8::MAX, 0);
        for &take in &divisors {
            let length = lengths[n - take as usize];
            fastest_win = fastest_win.min(if length.is_multiple_of(2) { length } else { u8::MAX });
            longest = longest.max(length);
        }
        lengths[n] = 1 + if fastest_win < u8::MAX { fastest_win } else { longest };
    }
    lengths
}
