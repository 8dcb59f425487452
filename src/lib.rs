//! A gRPC service that solves and replays the Divisor Game.
//!
//! Call it with the generated client in [`proto`], add [`GameService`] to a tonic server of your
//! own, or run our [`Server`] in your process:
//!
//! ```
//! use divisor_game::proto::play_game_response::Event;
//! use divisor_game::proto::{DivisorGameServiceClient, PlayGameRequest, Player, SolveRequest};
//! use divisor_game::{Server, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
//! let url = format!("http://{}", listener.local_addr()?);
//! let server = Server::new(listener, Settings::default().with_table_limit(1000))?;
//! tokio::spawn(server.run(std::future::pending()));
//!
//! let mut client = DivisorGameServiceClient::connect(url).await?;
//! let answer = client.solve(SolveRequest { n: 1000, ..Default::default() }).await?.into_inner();
//! assert_eq!((answer.winner(), answer.game_length), (Player::Alice, Some(33)));
//!
//! let request = PlayGameRequest { n: 10, ..Default::default() };
//! let mut game = client.play_game(request).await?.into_inner();
//! let mut boards = Vec::new();
//! while let Some(response) = game.message().await? {
//!     if let Some(Event::Move(played)) = response.event {
//!         boards.push(played.after);
//!     }
//! }
//! assert_eq!(boards, [5, 4, 3, 2, 1]);
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! With `default-features = false`, the crate is [`proto`] alone. The feature `server` adds
//! [`GameService`] and [`Server`], and leaves the process's allocator as it is. The default adds
//! the program.
//!
//! # Map of the crate
//!
//! Imports point one way, down this table.
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | the commands and their output; the server's log, variables and signals |
//! | `server` | connections, protocols, the layer that owns a call, the router, metrics and shutdown |
//! | `service` | the RPCs: check the request, ask the game, build the response |
//! | `limits` | what a call may hold, and for how long: memory, slots for games, and CPU time |
//! | `proto` | the generated messages and stubs, and their codec |
//! | `typed`, `pem`, `thread`, `throttle` | typed input, PEM files, threads, and warnings that cannot flood the log |
//! | `game` | rules, divisors, the table, search, ranking, strategies and replays; no gRPC |

#![cfg_attr(
    all(feature = "server", not(feature = "cli")),
    allow(dead_code, unused_imports, reason = "the server shares its modules with the commands")
)]

pub mod proto;

// Public only so that `main.rs` can reach it. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "server")]
mod game;
#[cfg(feature = "server")]
mod limits;
#[cfg(feature = "server")]
mod pem;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod service;
#[cfg(feature = "server")]
mod thread;
#[cfg(feature = "server")]
mod throttle;
#[cfg(feature = "server")]
mod typed;

#[cfg(feature = "server")]
pub use server::{Server, Settings};
#[cfg(feature = "server")]
pub use service::{GameService, StartError};
