//! Starts servers and talks to them.

use std::net::SocketAddr;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use divisor_game::proto::play_game_response::Event;
use divisor_game::proto::{
    BatchSolveRequest, DivisorGameServiceClient, Move, PlayGameRequest, PlayGameResponse,
    SolveRequest, Strategy,
};
#[cfg(unix)]
use nix::sys::signal::{Signal, kill};
#[cfg(unix)]
use nix::unistd::Pid;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};
use tonic_types::StatusExt;

use crate::raw::{self, Http2, framed};
pub use crate::raw::{SERVICE, soon};

pub type Client = DivisorGameServiceClient<Channel>;

pub const BINARY: &str = env!("CARGO_BIN_EXE_divisor-game");
/// The table limit of [`Server::start`].
pub const LIMIT: usize = 1000;
/// The 63-bit board with the most moves.
pub const MOST_MOVES: i64 = 9_200_527_969_062_830_400;

/// Tries `attempt` until it gives a value.
pub async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            match attempt().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    })
    .await
}

/// The same arbitrary values on every run.
pub fn samples<S: proptest::strategy::Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// The program, with an empty environment and its output captured.
pub fn program(path: &str) -> Command {
    let mut command = Command::new(path);
    command.env_clear().kill_on_drop(true);
    // Windows opens no socket without this one.
    command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[cfg(unix)]
pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().unwrap() as i32), signal).unwrap();
}

/// What a finished process left behind.
#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Exit {
    pub async fn of(child: Child) -> Self {
        let output = soon(child.wait_with_output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn assert_failure(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.status.code(), Some(code), "{self:?}");
        assert!(phrases.iter().all(|phrase| self.stderr.contains(phrase)), "{phrases:?}: {self:?}");
    }
}

/// Starts the program, with arguments that are separated by spaces.
pub fn launch(args: &str) -> Child {
    program(BINARY).args(args.split_whitespace()).spawn().unwrap()
}

pub async fn run(args: &str) -> Exit {
    Exit::of(launch(args)).await
}

/// A server process, killed on drop.
pub struct Server {
    pub child: Child,
    pub address: SocketAddr,
}

impl Server {
    /// Serves on a free port with a small table, unless `flags` say otherwise.
    pub async fn start(flags: &str) -> Self {
        Self::spawn(program(BINARY).arg("serve").args(flags.split_whitespace())).await
    }

    pub async fn spawn(command: &mut Command) -> Self {
        command.env("DIVISOR_GAME_LISTEN", "127.0.0.1:0");
        if command.as_std().get_envs().all(|(name, _)| name != "DIVISOR_GAME_TABLE_LIMIT") {
            command.env("DIVISOR_GAME_TABLE_LIMIT", LIMIT.to_string());
        }
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        soon(BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line)).await.unwrap();
        match line.strip_prefix("listening on ") {
            Some(address) => Self { address: address.trim_end().parse().unwrap(), child },
            None => panic!("no ready line: {:?}", Exit::of(child).await),
        }
    }

    /// Reads the log up to the first line that holds `phrase`.
    pub async fn log_line(&mut self, phrase: &str) -> String {
        // A byte at a time, which leaves the rest for later.
        let mut lines = BufReader::with_capacity(1, self.child.stderr.as_mut().unwrap()).lines();
        loop {
            let line = soon(lines.next_line()).await.unwrap().expect("the log has ended");
            if line.contains(phrase) {
                return line;
            }
        }
    }

    /// Reads the log up to the line that names it.
    pub async fn metrics_address(&mut self) -> SocketAddr {
        let line = self.log_line("serving metrics").await;
        line.rsplit("address=").next().unwrap().parse().unwrap()
    }

    /// Waits until the server takes `count` more games at once, and refuses the next.
    pub async fn assert_free_slots(&self, count: usize) {
        let mut client = self.client().await;
        let mut games = Vec::new();
        while games.len() < count {
            games.push(eventually(async || client.play_game(idle_game()).await.ok()).await);
        }
        let refusal = client.play_game(idle_game()).await.unwrap_err();
        assert_error(&refusal, Code::ResourceExhausted, "TOO_MANY_STREAMS");
        assert!(refusal.get_details_error_info().unwrap().metadata.contains_key("limit"));
    }

    /// The hundredths of a second of CPU that the server uses in half a second. Work that should
    /// have stopped can only be seen over some time.
    #[cfg(target_os = "linux")]
    pub async fn busy_ticks(&self) -> u64 {
        let stat = format!("/proc/{}/stat", self.child.id().unwrap());
        let ticks = || -> u64 {
            let stat = std::fs::read_to_string(&stat).unwrap();
            stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
        };
        let before = ticks();
        tokio::time::sleep(Duration::from_millis(500)).await;
        ticks() - before
    }

    /// Waits until a connection that is opened now is sent away.
    pub async fn outlive_a_connection(&self) {
        let mut socket = raw::socket_that_said(self.address, &raw::h2_start()).await;
        while raw::read_frame(&mut socket).await.unwrap().0 != raw::GOAWAY {}
    }

    /// A connection of its own.
    pub async fn channel(&self) -> Channel {
        let endpoint = Channel::from_shared(format!("http://{}", self.address)).unwrap();
        soon(endpoint.connect()).await.unwrap()
    }

    pub async fn client(&self) -> Client {
        Client::new(self.channel().await)
    }

    #[cfg(unix)]
    pub async fn stop(self, with: Signal) -> Exit {
        signal(&self.child, with);
        Exit::of(self.child).await
    }
}

/// A game that stays open for as long as a test needs, since it is too long to be sent unread.
pub struct HeldGame(http::Response<h2::RecvStream>);

impl HeldGame {
    pub async fn open(server: &Server) -> Self {
        let request = framed(&game_of(20_000, Strategy::TakeOne));
        Self(Http2::connect(server.address).await.open("PlayGame", &[], request).await)
    }

    pub async fn assert_finishes(self) {
        assert_eq!(raw::finish(self.0).await.1.code(), Code::Ok);
    }
}

pub fn solve(n: i64) -> SolveRequest {
    SolveRequest { n, ..Default::default() }
}

/// Every board has two primes near 2^31.5 to find, so it takes several seconds.
pub fn slow_batch() -> BatchSolveRequest {
    BatchSolveRequest { numbers: vec![3_037_000_493 * 3_037_000_453; 10_000] }
}

pub fn game(n: i64) -> PlayGameRequest {
    PlayGameRequest { n, ..Default::default() }
}

pub fn game_of(n: i64, strategy: Strategy) -> PlayGameRequest {
    PlayGameRequest { alice_strategy: strategy.into(), bob_strategy: strategy.into(), ..game(n) }
}

pub fn endless_game() -> PlayGameRequest {
    game_of(i64::MAX, Strategy::TakeOne)
}

/// Makes one move, then waits for a minute.
pub fn idle_game() -> PlayGameRequest {
    paced(60_000, endless_game())
}

pub fn paced(millis: u64, request: PlayGameRequest) -> PlayGameRequest {
    PlayGameRequest { pace: Duration::from_millis(millis).try_into().ok(), ..request }
}

pub fn with_deadline<T>(millis: u64, message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.set_timeout(Duration::from_millis(millis));
    request
}

pub async fn next_event(stream: &mut Streaming<PlayGameResponse>) -> Result<Option<Event>, Status> {
    Ok(soon(stream.message()).await?.map(|response| response.event.unwrap()))
}

/// The rest of a stream that must end `OK`.
pub async fn rest(mut stream: Streaming<PlayGameResponse>) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(event) = next_event(&mut stream).await.unwrap() {
        events.push(event);
    }
    events
}

/// Reads a stream that must end with an error. Returns its last move too.
pub async fn until_error(mut stream: Streaming<PlayGameResponse>) -> (Option<Move>, Status) {
    let mut last = None;
    soon(async {
        loop {
            match stream.message().await.map(|response| response.expect("ended OK").event) {
                Ok(Some(Event::Move(played))) => last = Some(played),
                Ok(_) => {}
                Err(status) => return (last, status),
            }
        }
    })
    .await
}

pub async fn play(client: &mut Client, request: PlayGameRequest) -> Vec<Event> {
    rest(client.play_game(request).await.unwrap().into_inner()).await
}

pub fn moves(events: &[Event]) -> Vec<Move> {
    let as_move =
        |event: &Event| if let Event::Move(played) = event { Some(*played) } else { None };
    events.iter().filter_map(as_move).collect()
}

#[track_caller]
pub fn assert_error(status: &Status, code: Code, reason: &str) {
    assert_eq!(status.code(), code, "{status:?}");
    let info = status.get_details_error_info().unwrap();
    assert_eq!((&*info.reason, &*info.domain), (reason, "divisorgame.v1"));
}

#[track_caller]
pub fn assert_limit(status: &Status, limit: usize) {
    assert_eq!(status.get_details_error_info().unwrap().metadata["limit"], limit.to_string());
}

/// Checks which field `status` blames, and that its message holds `phrase`.
#[track_caller]
pub fn assert_blames(status: &Status, field: &str, phrase: &str) {
    let violations = status.get_details_bad_request().unwrap().field_violations;
    assert_eq!(violations.iter().map(|violation| &*violation.field).collect::<Vec<_>>(), [field]);
    assert!(status.message().contains(phrase), "{phrase:?} is not in {:?}", status.message());
}

#[track_caller]
pub fn assert_invalid(status: &Status, field: &str, phrase: &str) {
    assert_error(status, Code::InvalidArgument, "INVALID_FIELD");
    assert_blames(status, field, phrase);
}
