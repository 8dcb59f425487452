//! The order in which the pool runs its jobs.
//!
//! The lanes share the threads' time: the one that has had the least goes next. Within a lane, the
//! calls that have begun go first. When there is none, the next connection in the rotation has its
//! first call begun. A connection keeps its place in the rotation while any call of its waits,
//! even if the older ones miss their deadlines. [`order`](super::order) says which is its first.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use strum::EnumCount;

/// The time of some twenty searches past the table.
const LONGEST_SHORT_CALL: Duration = Duration::from_millis(4);
/// The time of some eight searches with lookahead.
const LONGEST_MEDIUM_CALL: Duration = Duration::from_millis(50);
/// The short lane's share of the time, where each other busy lane has one.
const SHORT_SHARES: u32 = 4;

/// Work queues with other work of about its own estimated cost.
#[derive(Clone, Copy, PartialEq, PartialOrd, EnumCount)]
pub enum Lane {
    Short,
    Medium,
    Long,
    /// Games under way. They may be endless, so each of their jobs queues as a new call would.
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

/// Where a call's job stands. A call has one job at a time.
#[derive(Clone, Copy)]
pub struct Place {
    pub lane: Lane,
    /// The number of the call's connection.
    pub connection: u64,
    /// The number of the call. The lowest goes first.
    pub call: i64,
    /// Whether the call has had a thread in this lane before.
    pub has_begun: bool,
}

/// Runs one step, and returns whether there is another.
pub type Job = Box<dyn FnMut() -> bool + Send>;

#[derive(Default)]
pub struct Lanes {
    queues: [Queue; Lane::COUNT],
    /// The least `used` of the busy lanes, when a job was last taken. A lane that was idle starts
    /// from this.
    least_used: Duration,
}

/// One lane's jobs.
#[derive(Default)]
struct Queue {
    /// The jobs of calls that have begun, by call.
    begun: BTreeMap<i64, (Place, Job)>,
    /// The others, by connection and then by call.
    waiting: BTreeMap<(u64, i64), (Place, Job)>,
    /// Each connection that has a job in `waiting`, once.
    rotation: VecDeque<u64>,
    /// The time that its jobs have taken, divided by its shares.
    used: Duration,
}

impl Lanes {
    pub fn insert(&mut self, place: Place, job: Job) {
        let queue = &mut self.queues[place.lane as usize];
        // A lane cannot save up the time for which it was idle.
        queue.used = queue.used.max(self.least_used);
        queue.insert(place, job);
    }

    pub fn remove(&mut self, place: Place) -> Option<(Place, Job)> {
        self.queues[place.lane as usize].remove(place)
    }

    /// Takes the next job of the lane that has had the least time. A tie goes to the shorter lane.
    pub fn pop(&mut self) -> Option<(Place, Job)> {
        let busy = self.queues.iter_mut().filter(|queue| !queue.is_empty());
        let queue = busy.min_by_key(|queue| queue.used)?;
        self.least_used = queue.used;
        queue.pop()
    }

    /// Counts the time that a step has taken against its lane.
    pub fn charge(&mut self, lane: Lane, took: Duration) {
        let shares = if lane == Lane::Short { SHORT_SHARES } else { 1 };
        self.queues[lane as usize].used += took / shares;
    }
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.begun.is_empty() && self.waiting.is_empty()
    }

    fn insert(&mut self, place: Place, job: Job) {
        if place.has_begun {
            self.begun.insert(place.call, (place, job));
            return;
        }
        if self.first_waiting(place.connection).is_none() {
            self.rotation.push_back(place.connection);
        }
        self.waiting.insert((place.connection, place.call), (place, job));
    }

    fn remove(&mut self, Place { connection, call, .. }: Place) -> Option<(Place, Job)> {
        if let Some(removed) = self.begun.remove(&call) {
            return Some(removed);
        }
        let removed = self.waiting.remove(&(connection, call))?;
        if self.first_waiting(connection).is_none() {
            self.rotation.retain(|&other| other != connection);
        }
        Some(removed)
    }

    fn pop(&mut self) -> Option<(Place, Job)> {
        if let Some((_, next)) = self.begun.pop_first() {
            return Some(next);
        }
        let connection = self.rotation.pop_front()?;
        let next = self.waiting.remove(&self.first_waiting(connection)?);
        if self.first_waiting(connection).is_some() {
            self.rotation.push_back(connection);
        }
        next
    }

    fn first_waiting(&self, connection: u64) -> Option<(u64, i64)> {
        let mut jobs = self.waiting.range((connection, i64::MIN)..=(connection, i64::MAX));
        jobs.next().map(|(&key, _)| key)
    }
}
