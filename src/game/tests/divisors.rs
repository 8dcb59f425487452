use proptest::prelude::*;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::SeedableRng;

use super::{any_board, board, hard_boards, naive, seeded};
use crate::game::divisors::Factors;

fn sorted_takes(n: i64) -> Vec<i64> {
    let mut takes: Vec<_> = board(n).takes().collect();
    takes.sort_unstable();
    takes
}

#[test]
fn takes_are_those_of_the_rules() {
    for n in (1..=5000).chain([
        1021 * 1021,
        1021 * 1031,
        1031 * 1031,
        1031 * 1033,
        3_163 * 3_163,
        8_648_640,
        9_999_991,
    ]) {
        let expected: Vec<_> = naive::takes(n).map(|x| x as i64).collect();
        assert_eq!(sorted_takes(n as i64), expected, "n = {n}");
    }
}

#[test]
fn hard_numbers_are_factored() {
    let (p, q, r) = (3_037_000_493, 3_037_000_453, 2_097_143);
    assert_eq!(sorted_takes(p * p), [1, p]);
    assert_eq!(sorted_takes(p * q), [1, q, p]);
    assert_eq!(sorted_takes(r * r * r), [1, r, r * r]);
    assert_eq!(sorted_takes(i64::MAX - 24), [1]);
    assert_eq!(sorted_takes(4_294_967_291), [1]);
    assert_eq!(sorted_takes(65_521 * 65_521), [1, 65_521]);
    assert_eq!(sorted_takes(3_i64.pow(39)).len(), 39);
    // 2^63 − 1 = 7^2 × 73 × 127 × 337 × 92737 × 649657
    assert_eq!(sorted_takes(i64::MAX).len(), 3 * 32 - 1);
    assert_eq!(sorted_takes(9_200_527_969_062_830_400).len(), 161_279);
}

/// Rho should take a few times the square root of the prime that it has to find. A walk that
/// starts over whenever one batch finds every prime takes thousands of times that.
#[test]
fn no_kind_of_board_takes_many_steps() {
    let mut generator = SplitMix64::seed_from_u64(1025);
    let known = [vec![1_849_721; 3], vec![1031; 6], vec![3_037_000_493; 2]];
    let drawn = hard_boards::KINDS.into_iter().flat_map(|kind| {
        let count = if kind.exponents == [1, 1] { 200 } else { 5000 };
        Vec::from_iter((0..count).map(|_| kind.draw_primes(&mut generator)))
    });
    for primes in known.into_iter().chain(drawn) {
        let factors = Factors::of(primes.iter().product());
        let mut expected = vec![1];
        for prime in &primes {
            expected.extend(expected.clone().into_iter().map(|divisor| divisor * prime));
        }
        expected.sort_unstable();
        expected.dedup();
        let mut found = factors.divisors().to_vec();
        found.sort_unstable();
        assert_eq!(found, expected);
        let most = if primes.len() == 2 { 300_000 } else { 25_000 };
        assert!(factors.steps <= most, "{} steps for {primes:?}", factors.steps);
    }
    assert!(Factors::of(2_666_757_748_107_474_649).steps <= 25_000);
    assert_eq!(Factors::of(3_037_000_493 * 3_037_000_493).steps, 0);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn divisors_pair_up_and_can_be_picked_by_index(n in any_board()) {
        let factors = Factors::of(n.get());
        let divisors = factors.divisors();
        prop_assert_eq!(divisors.len() as u64, factors.divisor_count());
        for (index, (x, y)) in divisors.iter().zip(divisors.iter().rev()).enumerate() {
            prop_assert_eq!(x * y, n.get());
            prop_assert_eq!(factors.divisor(index as u64), *x);
        }
    }

    #[test]
    fn no_divisor_is_missed(a in 1..1_i64 << 31, b in 2..1_i64 << 31, shift in 0..31_u32) {
        let a = (a >> shift).max(1);
        prop_assert!(board(a * b).takes().any(|take| take == a));
    }
}

#[test]
fn trial_division_gives_true_divisors_and_knows_when_it_has_them_all() {
    for n in (1..3000).chain(9300..11_000).filter(|n| n % 2 == 1) {
        let all: Vec<_> = naive::takes(n).chain([n]).map(|divisor| divisor as i64).collect();
        let (factors, is_complete) = Factors::by_trial_division(n as i64);
        let mut found = factors.divisors().to_vec();
        found.sort_unstable();
        assert!(found.iter().all(|divisor| all.contains(divisor)), "{n}");
        assert!(found == all || !is_complete, "{n}");
    }
}
