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

const MIB: usize = 1 << 20;

fn budget(limit: usize) -> Arc<Budget> {
    Budget::new(limit, 1, |_| ())
}

#[test]
fn the_budget_is_never_exceeded_and_every_byte_comes_back() {
    let size = prop_oneof![0..30_000_usize, 0..4 * MIB];
    // Each step grows one of twenty reservations, or drops it.
    let steps = prop::collection::vec((0..20_usize, prop::option::weighted(0.8, size)), 0..200);
    let check = |steps: Vec<(usize, Option<usize>)>| {
        let budget = budget(16 * MIB);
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
    let budget = budget(16 * MIB);
    assert!(budget.account(Purpose::Calls).reserve(8 * MIB + 1).is_err());
    let mut reservations = Vec::new();
    for (size, filled) in [(MIB, 12 * MIB), (MIB / 2, 27 * MIB / 2), (MIB / 64, 31 * MIB / 2)] {
        reservations
            .extend(std::iter::from_fn(|| budget.account(Purpose::Calls).reserve(size).ok()));
        assert_eq!(budget.reserved(), filled);
    }
}

#[test]
fn threads_are_paid_for_out_of_the_budget() {
    assert_eq!([16, 95, 96, 512].map(|size| Budget::threads_paid_by(size * MIB)), [1, 1, 2, 6]);
    for (threads, left) in [(1, 512), (3, 488), (96, 452)] {
        let buffers = Budget::new(512 * MIB, threads, |_| ()).account(Purpose::Buffers);
        assert!(buffers.reserve(left * MIB).is_ok() && buffers.reserve(left * MIB + 1).is_err());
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

/// Keeps the pool's one thread busy until the result is dropped.
async fn occupy(pool: &Pool) -> std::sync::mpsc::Sender<()> {
    let (release, released) = std::sync::mpsc::channel();
    let (begin, begun) = tokio::sync::oneshot::channel();
    tokio::spawn(pool.queue().run_step(move || (begin.send(()), released.recv())));
    begun.await.unwrap();
    release
}

#[tokio::test]
async fn waiting_work_is_bounded_and_dropped_with_its_caller_and_others_pass_it() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    let pool = Pool::start(1, &budget(0)).unwrap();
    let (busy, other, release) = (pool.queue(), pool.queue(), occupy(&pool).await);
    let job = |queue| Box::pin(unconstrained(Queue::run(queue, 0, || RAN.fetch_add(1, Relaxed))));

    let mut waiting: Vec<_> = (0..=BACKLOG).map(|_| job(&busy)).collect();
    for job in &mut waiting {
        assert!(poll!(job).is_pending());
    }
    assert!(matches!(poll!(job(&busy)), Poll::Ready(Err(Refusal::Work(_)))));

    let mut passing = job(&other);
    assert!(poll!(&mut passing).is_pending());
    waiting.truncate(10);
    drop(release);
    assert_eq!(passing.await.unwrap(), 1, "it waited for another connection's backlog");
    assert_eq!(job(&busy).await.unwrap(), 11, "work ran for a caller who had left");
}

#[tokio::test]
async fn a_job_runs_though_its_caller_waits_for_a_turn() {
    let pool = Pool::start(1, &budget(0)).unwrap();
    let (release, (sender, has_run)) = (occupy(&pool).await, tokio::sync::oneshot::channel());
    let mut never_polled_again = Box::pin(pool.queue().run_step(move || sender.send(())));
    assert!(poll!(&mut never_polled_again).is_pending());
    drop(release);
    has_run.await.unwrap();
}

#[tokio::test]
async fn a_step_is_never_refused_and_a_panic_is_its_callers_alone() {
    let queue = Pool::start(1, &budget(0)).unwrap().queue();
    let failed = tokio::spawn(Arc::clone(&queue).run_step(|| panic!("on purpose"))).await;
    assert!(failed.unwrap_err().is_panic());
    let steps = (0..2 * BACKLOG).map(|_| Arc::clone(&queue).run_step(|| 1));
    assert_eq!(futures_util::future::join_all(steps).await.iter().sum::<usize>(), 2 * BACKLOG);
}
