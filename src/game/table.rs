//! The cached length of every game up to a limit.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU16;

use memmap2::MmapMut;

use super::lookahead::Profile;
use super::{Board, sieve};

/// For each board up to a limit, the moves left when the winner hurries and the
/// loser stalls. An odd length is a win for the player to move.
pub struct Table {
    /// Each length as a [`sieve::score`], indexed by board.
    scores: MmapMut,
    /// The best take from each small board, or 0 until it is asked for. Every game ends
    /// among these, and spends most of its moves there.
    pub(super) best_takes: Box<[AtomicU16]>,
    pub(super) profile: OnceLock<Profile>,
    /// A very small table has too few boards to estimate from, so a larger one ranks the moves
    /// past its end.
    stand_in: Option<Box<Table>>,
}

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("the table limit is {0}, but must be from 1 to {max}", max = Table::MAX_LIMIT)]
    BadLimit(u32),
    #[error("cannot allocate {bytes} bytes for the table; lower the table limit")]
    OutOfMemory { bytes: usize, source: io::Error },
    #[error("cannot start the threads that build the table")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Table {
    pub const DEFAULT_LIMIT: u32 = 10_000_000;
    pub const MAX_LIMIT: u32 = i32::MAX as u32;
    const STAND_IN_LIMIT: u32 = 1 << 16;

    /// Builds the table, telling `progress` now and then how many boards are done.
    pub fn build(limit: u32, progress: impl FnMut(usize) + Send) -> Result<Self, TableError> {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
        Self::build_on(cores, limit, progress)
    }

    pub fn build_on(
        threads: usize,
        limit: u32,
        progress: impl FnMut(usize) + Send,
    ) -> Result<Self, TableError> {
        if !(1..=Self::MAX_LIMIT).contains(&limit) {
            return Err(TableError::BadLimit(limit));
        }
        // The sieve has two stages, so a third thread would have nothing to do.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(2)).build()?;
        pool.install(|| {
            let mut table = Self::sieved(limit, progress)?;
            if limit < Self::STAND_IN_LIMIT {
                table.stand_in = Some(Self::sieved(Self::STAND_IN_LIMIT, |_| ())?.into());
            }
            Ok(table)
        })
    }

    fn sieved(limit: u32, progress: impl FnMut(usize) + Send) -> Result<Self, TableError> {
        let bytes = limit as usize + 1;
        // Unlike a zeroed `Vec`, a mapping that cannot be had is an error, not an abort.
        let mut scores =
            MmapMut::map_anon(bytes).map_err(|source| TableError::OutOfMemory { bytes, source })?;
        // The sieve and the lookups jump about. This is a hint, so it may fail.
        #[cfg(target_os = "linux")]
        let _ = scores.advise(memmap2::Advice::HugePage);
        sieve::fill(&mut scores, sieve::block_for(bytes), progress);
        let best_takes = (0..bytes.min(1 << 17)).map(|_| AtomicU16::new(0)).collect();
        Ok(Self { scores, best_takes, profile: OnceLock::new(), stand_in: None })
    }

    pub fn limit(&self) -> u32 {
        (self.scores.len() - 1) as u32
    }

    /// Whether the length of `board` is known.
    pub fn has(&self, board: Board) -> bool {
        board.get() <= self.limit().into()
    }

    /// The table that ranks the moves from `board`.
    pub(super) fn for_ranking(&self, board: Board) -> &Self {
        self.stand_in.as_deref().filter(|_| !self.has(board)).unwrap_or(self)
    }

    /// The length of the game from `board`, or `None` past the table.
    pub fn length(&self, board: Board) -> Option<u8> {
        let n = usize::try_from(board.get()).ok()?;
        self.scores.get(n).map(|&score| sieve::score::length(n, score))
    }
}
