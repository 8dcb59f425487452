use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use futures_util::{FutureExt, poll};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tokio::task::{unconstrained, yield_now};

use super::pool::BACKLOG;
use super::scheduler::{INLINE_PER_CONNECTION, TURN};
use super::*;
use crate::service::Error;

const MIB: usize = 1 << 20;

#[test]
fn the_budget_is_never_exceeded_and_every_byte_comes_back() {
    let size = prop_oneof![0..30_000_usize, 0..4 * MIB];
    // Each step grows one of twenty reservations, or drops it.
    let steps = prop::collection::vec((0..20_usize, prop::option::weighted(0.8, size)), 0..200);
    let check = |steps: Vec<(usize, Option<usize>)>| {
        let budget = Budget::new(16 * MIB);
        let accounts = [(); 4].map(|()| budget.account(Purpose::Calls));
        let empty = |index: usize| (accounts[index % 4].empty_reservation(), 0);
        let mut reservations: Vec<_> = (0..20).map(empty).collect();
        for (index, step) in steps {
            let (reservation, size) = &mut reservations[index];
            match step {
                Some(bytes) if reservation.grow_to(bytes).is_ok() => *size = bytes.max(*size),
                Some(_) => {}
                None => reservations[index] = empty(index),
            }
            assert_eq!(budget.reserved(), reservations.iter().map(|(_, size)| size).sum::<usize>());
            assert!(budget.reserved() <= 16 * MIB);
        }
        drop(reservations);
        assert_eq!(budget.reserved(), 0);
        assert!(accounts.iter().all(|account| account.reserve(8 * MIB).is_ok()));
        Ok(())
    };
    TestRunner::deterministic().run(&steps, check).unwrap();
}

#[test]
fn the_last_quarter_of_the_budget_goes_to_ever_smaller_accounts() {
    let budget = Budget::new(16 * MIB);
    assert!(budget.account(Purpose::Calls).reserve(8 * MIB + 1).is_err());
    let mut reservations = Vec::new();
    for (size, filled) in [(MIB, 12 * MIB), (MIB / 2, 14 * MIB), (MIB / 64, 16 * MIB)] {
        reservations
            .extend(std::iter::from_fn(|| budget.account(Purpose::Calls).reserve(size).ok()));
        assert_eq!(budget.reserved(), filled);
    }
}

/// Starts calls that each compute for a fifth of a turn, and counts those that are done.
fn start_calls(count: usize) -> Arc<AtomicUsize> {
    let (scheduler, done) = (Arc::new(Scheduler::new()), Arc::new(AtomicUsize::new(0)));
    for _ in 0..count {
        let (scheduler, done) = (Arc::clone(&scheduler), Arc::clone(&done));
        let work = async move {
            tokio::time::advance(TURN / 5).now_or_never();
            done.fetch_add(1, Relaxed);
        };
        tokio::spawn(async move { scheduler.run(work).await });
    }
    done
}

#[tokio::test(start_paused = true)]
async fn the_thread_looks_at_its_sockets_after_each_turn() {
    let done = start_calls(100);
    let mut seen = 0;
    while seen < 100 {
        yield_now().await;
        let now = done.load(Relaxed);
        assert!(now - seen <= 5, "{} calls ran in one turn", now - seen);
        seen = now;
    }
}

#[tokio::test(start_paused = true)]
async fn another_connection_passes_a_long_queue() {
    let done = start_calls(1000);
    yield_now().await;
    let before = done.load(Relaxed);
    let other = async move { Scheduler::new().run(async { done.load(Relaxed) }).await };
    let after = tokio::spawn(other).await.unwrap();
    assert!(after - before <= 32, "it waited for {} calls", after - before);
}

#[test]
fn only_so_many_calls_run_inline() {
    let scheduler = Scheduler::new();
    let permits: Vec<_> = (0..100).filter_map(|_| scheduler.try_inline()).collect();
    assert_eq!(permits.len(), INLINE_PER_CONNECTION);
    drop(permits);
    assert!(scheduler.try_inline().is_some());
}

#[tokio::test]
async fn waiting_work_is_bounded_and_dropped_with_its_caller_and_others_pass_it() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    let pool = Pool::new(1, &Budget::new(0));
    let (busy, other) = (pool.queue(), pool.queue());
    let job =
        |queue| Box::pin(unconstrained(Queue::run(queue, 0, || Ok(RAN.fetch_add(1, Relaxed)))));

    let (release, released) = std::sync::mpsc::channel::<()>();
    let mut running = Box::pin(busy.run(0, move || Ok(released.recv())));
    assert!(poll!(&mut running).is_pending());
    let mut waiting: Vec<_> = (0..=BACKLOG).map(|_| job(&busy)).collect();
    for job in &mut waiting {
        assert!(poll!(job).is_pending());
    }
    assert!(matches!(poll!(job(&busy)), Poll::Ready(Err(Error::TooMuchWork(_)))));

    let mut passing = job(&other);
    assert!(poll!(&mut passing).is_pending());
    drop((waiting.remove(0), release));
    assert_eq!(passing.await.unwrap(), 0, "it waited for another connection's backlog");
    drop(waiting);
    assert_eq!(job(&busy).await.unwrap(), 1, "work ran for a caller who had left");
}

#[tokio::test]
async fn a_step_is_never_refused() {
    let queue = Pool::new(1, &Budget::new(0)).queue();
    let moves = (0..2 * BACKLOG).map(|_| Arc::clone(&queue).run_step(MIB, || ()));
    futures_util::future::try_join_all(moves).await.unwrap();
}
