use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, poll};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{unconstrained, yield_now};

use super::lanes::{Lanes, Place};
use super::scheduler::{INLINE_PER_CONNECTION, SLICE};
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
    for (size, filled) in [(MIB, 12 * MIB), (MIB / 2, 27 * MIB / 2), (MIB / 64, 16 * MIB)] {
        reservations
            .extend(std::iter::from_fn(|| budget.account(Purpose::Calls).reserve(size).ok()));
        assert_eq!(budget.reserved(), filled);
    }
}

#[test]
fn threads_are_paid_for_out_of_the_budget() {
    assert_eq!([16, 95, 96, 512].map(|size| Budget::threads_paid_by(size * MIB)), [1, 1, 2, 6]);
    for (threads, left) in [(1, 512), (3, 488), (96, 452)] {
        let all = Budget::new(512 * MIB, threads, |_| ()).account(Purpose::Connection);
        assert!(all.reserve(left * MIB).is_ok() && all.reserve(left * MIB + 1).is_err());
    }
}

/// Starts calls that each compute for a fifth of a slice, and counts those that are done.
fn start_calls(count: usize) -> Arc<AtomicUsize> {
    let (scheduler, done) = (Arc::new(Scheduler::new()), Arc::new(AtomicUsize::new(0)));
    for _ in 0..count {
        let (scheduler, done) = (Arc::clone(&scheduler), Arc::clone(&done));
        let work = async move {
            tokio::time::advance(SLICE / 5).now_or_never();
            done.fetch_add(1, Relaxed);
        };
        tokio::spawn(async move { scheduler.run(work).await });
    }
    done
}

#[tokio::test(start_paused = true)]
async fn the_thread_looks_at_its_sockets_after_each_slice() {
    let done = start_calls(100);
    let mut seen = 0;
    while seen < 100 {
        yield_now().await;
        let now = done.load(Relaxed);
        assert!(now - seen <= 5, "{} calls ran in one slice", now - seen);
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

const SHORT: Work = heavy(1, 0);
const MEDIUM: Work = heavy(10, 0);
const LONG: Work = heavy(1000, 0);

const fn heavy(millis: u64, input_bytes: usize) -> Work {
    Work::Heavy { time: Duration::from_millis(millis), input_bytes, result_bytes: 0 }
}

fn one_thread() -> Arc<Limits> {
    Limits::new(budget(16 * MIB), 1, 1).unwrap()
}

/// Keeps the pool's one thread busy until the result is dropped.
async fn occupy(limits: &Arc<Limits>) -> std::sync::mpsc::Sender<()> {
    let (release, released) = std::sync::mpsc::channel();
    let (begin, begun) = tokio::sync::oneshot::channel();
    let ticket = Ticket::new(&limits.allowance());
    tokio::spawn(ticket.run_for_game(Lane::Games, move || (begin.send(()), released.recv())));
    begun.await.unwrap();
    release
}

/// Queues a call. Its result is the number of calls that `ran` before it.
async fn queue(
    connection: &Arc<Allowance>,
    work: Work,
    ran: &'static AtomicUsize,
) -> Result<impl Future<Output = Result<usize, Refusal>> + use<>, Refusal> {
    let ticket = Ticket::new(connection);
    let call = async move { ticket.run(work, || ran.fetch_add(1, Relaxed)).await };
    let mut call = Box::pin(unconstrained(call));
    match poll!(&mut call) {
        Poll::Ready(early) => Err(early.expect_err("the pool is occupied")),
        Poll::Pending => Ok(call),
    }
}

#[tokio::test]
async fn waiting_work_is_bounded_and_dropped_with_its_caller_and_others_pass_it() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    let limits = one_thread();
    let (busy, other, release) = (limits.allowance(), limits.allowance(), occupy(&limits).await);

    let mut waiting = Vec::new();
    for _ in 0..=BACKLOG {
        waiting.push(queue(&busy, LONG, &RAN).await.unwrap());
    }
    for work in [MEDIUM, LONG] {
        assert!(matches!(queue(&busy, work, &RAN).await, Err(Refusal::Work(BACKLOG))));
    }
    let passing = queue(&other, LONG, &RAN).await.unwrap();
    let short =
        [queue(&busy, SHORT, &RAN).await.unwrap(), queue(&busy, SHORT, &RAN).await.unwrap()];
    let [short, withdrawn] = short;
    drop((waiting.split_off(10), withdrawn, release));

    assert_eq!(short.await.unwrap(), 0, "it waited for long work");
    assert_eq!(passing.await.unwrap(), 2, "it waited for another connection's backlog");
    futures_util::future::try_join_all(waiting).await.unwrap();
    let last = Ticket::new(&busy).run(LONG, || RAN.load(Relaxed)).await;
    assert_eq!(last.unwrap(), 12, "work ran for a caller who had left");
}

#[tokio::test]
async fn a_full_backlog_does_not_refuse_an_admitted_call_that_turns_out_to_be_long() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    let limits = one_thread();
    let connection = limits.allowance();
    let admitted = Ticket::new(&connection);
    admitted.run(MEDIUM, || ()).await.unwrap();

    let (release, mut waiting) = (occupy(&limits).await, Vec::new());
    while let Ok(call) = queue(&connection, LONG, &RAN).await {
        waiting.push(call);
    }
    assert_eq!(limits.heavy_calls(), BACKLOG + 1);
    let mut rest = Box::pin(admitted.run(LONG, || RAN.load(Relaxed)));
    assert!(poll!(&mut rest).is_pending());
    drop(release);
    assert_eq!(rest.await.unwrap(), BACKLOG, "it kept its place in a longer lane");
}

#[tokio::test]
async fn a_later_job_goes_before_the_calls_that_have_not_begun() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    let limits = one_thread();
    let begun = Ticket::new(&limits.allowance());
    begun.run(LONG, || ()).await.unwrap();

    let release = occupy(&limits).await;
    let _waiting = queue(&limits.allowance(), LONG, &RAN).await.unwrap();
    let mut encoding = Box::pin(begun.run(heavy(0, 0), || RAN.load(Relaxed)));
    assert!(poll!(&mut encoding).is_pending());
    drop(release);
    assert_eq!(encoding.await.unwrap(), 0);
}

#[tokio::test]
async fn while_a_heavy_call_is_under_way_a_large_request_leaves_a_headroom_for_its_answer() {
    let limits = one_thread();
    let request = |bytes| {
        let connection = limits.allowance();
        connection.hold_request(&mut connection.account.empty_reservation(), bytes).is_ok()
    };
    let _half = limits.budget.account(Purpose::Calls).reserve(8 * MIB).unwrap();
    assert!(request(80_000));

    let admitted = Ticket::new(&limits.allowance());
    admitted.run(MEDIUM, || ()).await.unwrap();
    assert!(request(8000) && !request(80_000));
    admitted.run(heavy(10, 4 * MIB), || ()).await.unwrap();
    assert!(matches!(admitted.run(heavy(10, 4 * MIB + 1), || ()).await, Err(Refusal::Memory(_))));
}

#[tokio::test]
async fn long_calls_run_one_after_another_with_no_help_from_their_callers() {
    let limits = one_thread();
    let (release, (sender, mut steps)) = (occupy(&limits).await, unbounded_channel());
    let mut never_polled = Vec::new();
    for call in 0..3 {
        let (sender, mut left) = (sender.clone(), 3);
        never_polled.push(limits.pool.run(place(Lane::Long, call as u64, call), move || {
            sender.send(call).unwrap();
            left -= 1;
            (left == 0).then_some(())
        }));
    }
    drop(release);
    for expected in [0, 0, 0, 1, 1, 1, 2, 2, 2] {
        assert_eq!(steps.recv().await, Some(expected));
    }
}

/// The calls of one connection on a pool of one thread. Each keeps that thread until it is ended.
struct Calls {
    connection: Arc<Allowance>,
    /// By name: the call, and the sender whose drop lets its job return.
    open: HashMap<String, (BoxFuture<'static, ()>, std::sync::mpsc::Sender<()>)>,
    begun: (UnboundedSender<String>, UnboundedReceiver<String>),
}

impl Calls {
    fn new() -> Self {
        let connection = one_thread().allowance();
        Self { connection, open: HashMap::new(), begun: unbounded_channel() }
    }

    fn add(&mut self, name: &str, work: Work) {
        let (release, released) = std::sync::mpsc::channel();
        let (begin, own_name) = (self.begun.0.clone(), name.to_owned());
        let job = move || (begin.send(own_name), released.recv());
        let ticket = Ticket::new(&self.connection);
        let mut call = async move { drop(ticket.run(work, job).await.unwrap()) }.boxed();
        assert!((&mut call).now_or_never().is_none());
        self.open.insert(name.to_owned(), (call, release));
    }

    async fn next_to_begin(&mut self) -> String {
        self.begun.1.recv().await.unwrap()
    }

    async fn finish(&mut self, name: &str) {
        let (call, release) = self.open.remove(name).unwrap();
        drop(release);
        call.await;
    }

    /// The job goes on until the result is dropped.
    fn give_up(&mut self, name: &str) -> std::sync::mpsc::Sender<()> {
        self.open.remove(name).unwrap().1
    }

    /// Finishes every call, and returns the order in which they ran.
    async fn finish_all(mut self) -> Vec<String> {
        let mut names = Vec::new();
        while !self.open.is_empty() {
            let name = self.next_to_begin().await;
            self.finish(&name).await;
            names.push(name);
        }
        names
    }
}

#[tokio::test]
async fn after_waste_sixteen_calls_of_that_lane_go_ahead_the_newest_first() {
    let mut calls = Calls::new();
    calls.add("wasted", LONG);
    calls.next_to_begin().await;
    calls.add("old", LONG);
    let running = calls.give_up("wasted");
    for number in 1..=17 {
        calls.add(&format!("short {number}"), SHORT);
        calls.add(&number.to_string(), LONG);
    }
    drop(running);

    let (short, long): (Vec<_>, Vec<_>) =
        calls.finish_all().await.into_iter().partition(|name| name.starts_with("short"));
    assert_eq!(long.join(" "), "16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 old 17");
    assert_eq!(short, (1..=17).map(|number| format!("short {number}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_call_that_is_answered_or_given_up_before_it_begins_changes_no_order() {
    let mut calls = Calls::new();
    for name in ["answered", "running", "impatient", "old"] {
        calls.add(name, LONG);
    }
    calls.finish("answered").await;
    assert_eq!([calls.next_to_begin().await, calls.next_to_begin().await], ["answered", "running"]);
    calls.give_up("impatient");
    calls.add("new", LONG);
    calls.finish("running").await;
    assert_eq!(calls.finish_all().await, ["old", "new"]);
}

#[tokio::test]
async fn patient_callers_are_served_beside_one_who_gives_up_every_call() {
    let mut calls = Calls::new();
    for number in 0..8 {
        calls.add(&format!("impatient {number}"), LONG);
        calls.add(&format!("patient {number}"), LONG);
    }
    let (mut served, mut passed_by) = (0, 0);
    for number in 8.. {
        let name = calls.next_to_begin().await;
        if name.starts_with("patient") {
            calls.finish(&name).await;
            (served, passed_by) = (served + 1, 0);
        } else {
            let _running = calls.give_up(&name);
            calls.add(&format!("impatient {number}"), LONG);
            passed_by += 1;
        }
        assert!(passed_by <= 17, "patient caller {served} starves");
        if served == 8 {
            break;
        }
    }
}

fn place(lane: Lane, connection: u64, call: i64) -> Place {
    Place { lane, connection, call, has_begun: false }
}

#[test]
fn a_connection_waits_for_at_most_one_call_of_each_other_however_many_are_withdrawn() {
    // A step adds a call on one of four connections, withdraws one of its calls, or begins a call.
    let steps = prop::collection::vec((0..4_usize, 0..4_u8, any::<prop::sample::Index>()), 0..300);
    let check = |steps: Vec<(usize, u8, prop::sample::Index)>| {
        let (mut lanes, mut waiting) = (Lanes::default(), vec![Vec::new(); 4]);
        // For each connection, those that have been served while it waited.
        let mut passed_by = vec![Vec::new(); 4];
        for (call, (at, action, which)) in (0..).zip(steps) {
            match action {
                0 | 1 => {
                    if waiting[at].is_empty() {
                        passed_by[at].clear();
                    }
                    waiting[at].push(call);
                    lanes.insert(place(Lane::Long, at as u64, call), Box::new(|| false));
                }
                2 if !waiting[at].is_empty() => {
                    let index = which.index(waiting[at].len());
                    let call = waiting[at].remove(index);
                    assert!(lanes.remove(place(Lane::Long, at as u64, call)).is_some());
                }
                _ if waiting.iter().all(Vec::is_empty) => assert!(lanes.pop().is_none()),
                _ => {
                    let (next, _) = lanes.pop().unwrap();
                    let served = next.connection as usize;
                    assert_eq!(next.call, waiting[served].remove(0), "it is not the oldest");
                    passed_by[served].clear();
                    for other in (0..4).filter(|&it| it != served && !waiting[it].is_empty()) {
                        assert!(!passed_by[other].contains(&served), "it was passed twice");
                        passed_by[other].push(served);
                    }
                }
            }
        }
        Ok(())
    };
    TestRunner::deterministic().run(&steps, check).unwrap();
}

#[test]
fn a_flood_of_short_work_leaves_each_lane_its_share_and_an_idle_lane_saves_none_up() {
    let mut lanes = Lanes::default();
    let mut run = |newcomers: &[Lane], steps| {
        for &lane in newcomers {
            lanes.insert(place(lane, 0, 0), Box::new(|| true));
        }
        let mut steps_by_lane = [0_i32; 4];
        for _ in 0..steps {
            let (place, job) = lanes.pop().unwrap();
            lanes.charge(place.lane, Duration::from_millis(1));
            lanes.insert(place, job);
            steps_by_lane[place.lane as usize] += 1;
        }
        steps_by_lane
    };
    assert_eq!(run(&[Lane::Long], 1000), [0, 0, 1000, 0]);
    let shares = run(&[Lane::Short, Lane::Medium, Lane::Games], 700);
    let is_near = |(&steps, share): (&i32, i32)| (steps - share).abs() <= 1;
    assert!(shares.iter().zip([400, 100, 100, 100]).all(is_near), "{shares:?}");
}

#[tokio::test]
async fn a_panic_is_its_callers_alone() {
    let connection = one_thread().allowance();
    let ticket = Ticket::new(&connection);
    let failed = tokio::spawn(async move { ticket.run(SHORT, || panic!("on purpose")).await });
    assert!(failed.await.unwrap_err().is_panic());
    assert_eq!(Ticket::new(&connection).run(SHORT, || 1).await.unwrap(), 1);
}
