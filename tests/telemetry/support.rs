//! A server to test, and clients for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use hazq::telemetry::{Builder, Dropped, Server};
use serde_json::Value;
use socket2::Socket;
use tempfile::TempDir;

use common::{Watchdog, watchdog};

#[derive(Clone, Copy, Debug)]
pub enum Transport {
    Unix,
    Tcp,
}

pub const TRANSPORTS: [Transport; 2] = [Transport::Unix, Transport::Tcp];

/// Settings under which clients get no periodic snapshots.
pub fn quiet() -> Builder {
    Server::builder().snapshot_interval(Duration::MAX)
}

/// Settings under which clients get a snapshot every few milliseconds.
pub fn chatty() -> Builder {
    Server::builder().snapshot_interval(Duration::from_millis(5))
}

/// A server with every kind of listener, under a watchdog.
pub struct Fixture {
    pub server: Server,
    pub path: PathBuf,
    _folder: TempDir,
    _watchdog: Watchdog,
}

pub fn serve(settings: Builder) -> Fixture {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("debug.sock");
    Fixture {
        server: settings.unix(&path).tcp(0).prometheus(0).build().unwrap(),
        path,
        _folder: folder,
        _watchdog: watchdog(),
    }
}

impl Deref for Fixture {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Fixture {
    /// Connects, and reads nothing.
    pub fn dial(&self, transport: Transport) -> Client {
        Client::new(match transport {
            Transport::Unix => OwnedFd::from(UnixStream::connect(&self.path).unwrap()).into(),
            Transport::Tcp => TcpStream::connect(self.tcp_addr().unwrap()).unwrap().into(),
        })
    }

    /// Connects and reads the greeting, after which the client gets every event.
    pub fn connect(&self, transport: Transport) -> Client {
        let mut client = self.dial(transport);
        let hello = client.line();
        assert_eq!(hello["type"], "hello", "{hello}");
        client.id = hello["client"].as_u64();
        client
    }

    /// Sends an event, waiting for room in the queue.
    pub fn insist(&self, text: impl std::fmt::Display) {
        wait_until(|| self.event(&text) != Err(Dropped::Full));
    }

    /// Sends `request` to the Prometheus port, and returns the whole response.
    pub fn http(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.prometheus_addr().unwrap()).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub fn scrape(&self) -> String {
        let response = self.http("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200 OK\r\n"), "{head}");
        assert!(head.contains(&format!("Content-Length: {}\r\n", body.len())));
        body.to_owned()
    }
}

pub struct Client {
    pub id: Option<u64>,
    pub reader: BufReader<Socket>,
}

impl Client {
    pub fn new(socket: Socket) -> Self {
        Self {
            id: None,
            reader: BufReader::new(socket),
        }
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.reader.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn shutdown(&self, direction: Shutdown) {
        self.reader.get_ref().shutdown(direction).unwrap();
    }

    pub fn line(&mut self) -> Value {
        self.next().expect("the server hung up")
    }

    /// Skips to the next line of this type.
    pub fn expect(&mut self, kind: &str) -> Value {
        self.find(|line| line["type"] == kind)
            .expect("the server hung up")
    }

    pub fn text(&mut self, kind: &str) -> String {
        self.expect(kind)["text"].as_str().unwrap().to_owned()
    }
}

impl Iterator for Client {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let mut line = String::new();
        let length = self.reader.read_line(&mut line).unwrap();
        (length > 0).then(|| serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line:?}")))
    }
}

/// The first series of this name in a snapshot, or null.
pub fn series<'a>(snapshot: &'a Value, name: &str) -> &'a Value {
    let mut metrics = snapshot["metrics"].as_array().unwrap().iter();
    metrics
        .find(|metric| metric["name"] == name)
        .unwrap_or(&Value::Null)
}

/// Polls until `done`. The caller's watchdog ends a wait that never would.
pub fn wait_until(mut done: impl FnMut() -> bool) {
    while !done() {
        thread::sleep(Duration::from_micros(500));
    }
}
