//! Accepts connections, and survives running out of file descriptors.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, Type};

use crate::throttle::warn_rarely;

/// Enough for every client of a neighbouring replica to arrive at once.
const BACKLOG: u16 = 4096;
const BACK_OFF: Duration = Duration::from_millis(50);

/// Listens on `address`. As in Go, `[::]` means every address that the host has: those of IPv4 too,
/// whatever the system's default, and those alone where there is no IPv6.
pub fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    if address.ip() != Ipv6Addr::UNSPECIFIED {
        return std::net::TcpListener::bind(address);
    }
    let Ok(socket) = Socket::new(Domain::IPV6, Type::STREAM, None) else {
        return std::net::TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port()));
    };
    socket.set_only_v6(false)?;
    // As the standard library does, so that a restart need not wait for old connections to fade.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG.into())?;
    Ok(socket.into())
}

pub struct Listener(tokio::net::TcpListener);

impl Listener {
    pub fn new(listener: std::net::TcpListener) -> io::Result<Self> {
        SockRef::from(&listener).listen(BACKLOG.into())?;
        listener.set_nonblocking(true)?;
        tokio::net::TcpListener::from_std(listener).map(Self)
    }

    /// The next connection, not yet tied to a runtime.
    pub async fn accept(&self) -> TcpStream {
        loop {
            match self.0.accept().await.and_then(|(socket, _)| socket.into_std()) {
                Ok(socket) => return socket,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // The connection stays in the queue, so trying again at once would spin.
                    warn_rarely!(%error, "cannot accept connections");
                    tokio::time::sleep(BACK_OFF).await;
                }
            }
        }
    }

    /// Stops listening. Returns the connections still in the kernel's queue, whose
    /// clients count as connected and may already have sent a call.
    pub fn close(self) -> io::Result<Vec<TcpStream>> {
        Ok(self.0.into_std()?.incoming().map_while(Result::ok).take(BACKLOG.into()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn closing_hands_over_the_connections_that_were_waiting() {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(socket.local_addr().unwrap()).unwrap();
        let waiting = Listener::new(socket).unwrap().close().unwrap();
        let peers: Vec<_> = waiting.iter().map(|socket| socket.peer_addr().unwrap()).collect();
        assert_eq!(peers, [client.local_addr().unwrap()]);
    }
}
