//! The order in which the pool runs its jobs.
//!
//! This is start-time fair queueing, on two levels. The lanes share the threads' time, and a lane
//! that was idle goes first. Within a lane, connections take turns: each call is given a round when
//! it arrives, and keeps it, so all of its steps go before those of later calls.

use std::collections::BTreeMap;
use std::time::Duration;

use strum::{EnumCount, VariantArray};

/// A few quick searches.
const LONGEST_SHORT_CALL: Duration = Duration::from_millis(4);
/// A few long ones.
const LONGEST_MEDIUM_CALL: Duration = Duration::from_millis(50);
/// The short lane's share of the time, where each other busy lane has one.
const SHORT_SHARES: u32 = 4;

/// Work waits only behind work of about its own length.
#[derive(Clone, Copy, PartialEq, PartialOrd, EnumCount, VariantArray)]
pub enum Lane {
    Short,
    Medium,
    Long,
    /// Games under way. They may be endless, so each of their steps queues anew.
    Games,
}

impl Lane {
    pub fn for_call_of(time: Duration) -> Self {
        if time <= LONGEST_SHORT_CALL {
            Self::Short
        } else if time <= LONGEST_MEDIUM_CALL {
            Self::Medium
        } else {
            Self::Long
        }
    }
}

/// Where a call's jobs stand.
#[derive(Clone, Copy)]
pub struct Key {
    pub lane: Lane,
    round: u64,
    /// It counts all calls, and orders those of one round.
    arrival: u64,
}

/// Runs one step, and returns whether there is another.
pub type Job = Box<dyn FnMut() -> bool + Send>;

#[derive(Default)]
pub struct Lanes {
    lanes: [Waiting; Lane::COUNT],
    arrivals: u64,
    /// What the lane that was served last had used by then. No busy lane has used less.
    least_used: Duration,
}

/// One lane's jobs.
#[derive(Default)]
struct Waiting {
    /// By round and arrival.
    jobs: BTreeMap<(u64, u64), Job>,
    /// The latest round from which a job has begun.
    round: u64,
    /// The time that its jobs have taken, divided by its shares.
    used: Duration,
}

impl Lanes {
    /// For a new call, whose connection has `calls_ahead` others in the lane.
    pub fn key(&mut self, lane: Lane, calls_ahead: usize) -> Key {
        self.arrivals += 1;
        let round = self.lanes[lane as usize].round + 1 + calls_ahead as u64;
        Key { lane, round, arrival: self.arrivals }
    }

    pub fn insert(&mut self, key: Key, job: Job) {
        let waiting = &mut self.lanes[key.lane as usize];
        // A lane cannot save up the time for which it was idle.
        waiting.used = waiting.used.max(self.least_used);
        waiting.jobs.insert((key.round, key.arrival), job);
    }

    pub fn remove(&mut self, key: Key) -> Option<Job> {
        self.lanes[key.lane as usize].jobs.remove(&(key.round, key.arrival))
    }

    /// Takes the first job of the lane that has had the least time. A tie goes to the shorter lane.
    pub fn pop(&mut self) -> Option<(Key, Job)> {
        let lanes = Lane::VARIANTS.iter().zip(&mut self.lanes);
        let busy = lanes.filter(|(_, waiting)| !waiting.jobs.is_empty());
        let (&lane, waiting) = busy.min_by_key(|(_, waiting)| waiting.used)?;
        let ((round, arrival), job) = waiting.jobs.pop_first()?;
        waiting.round = waiting.round.max(round);
        self.least_used = waiting.used;
        Some((Key { lane, round, arrival }, job))
    }

    /// Counts the time that a step has taken against its lane.
    pub fn charge(&mut self, lane: Lane, took: Duration) {
        let shares = if lane == Lane::Short { SHORT_SHARES } else { 1 };
        self.lanes[lane as usize].used += took / shares;
    }
}
