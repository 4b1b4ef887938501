//! Listening sockets.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use socket2::{Domain, SockAddr, Socket, Type};

use crate::sys::net;
use crate::telemetry::invalid;

const BACKLOG: i32 = 1024;

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    JsonLines,
    Http,
}

pub(crate) struct Listener {
    /// Declared first, so that it is removed while the open socket still pins its inode number.
    file: Option<SocketFile>,
    pub(super) socket: Socket,
    pub(super) protocol: Protocol,
}

impl Listener {
    pub(crate) fn tcp(address: &str, protocol: Protocol) -> io::Result<Self> {
        let listener = bind_tcp(address.trim()).and_then(|it| Self::new(it.into(), protocol, None));
        listener.map_err(|cause| cannot_listen(address, cause))
    }

    pub(crate) fn unix(path: &Path) -> io::Result<Self> {
        let listener = bind_unix(path)
            .and_then(|socket| Self::new(socket, Protocol::JsonLines, Some(SocketFile::at(path)?)));
        listener.map_err(|cause| cannot_listen(&path.to_string_lossy(), cause))
    }

    fn new(socket: Socket, protocol: Protocol, file: Option<SocketFile>) -> io::Result<Self> {
        socket.listen(BACKLOG)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            file,
            socket,
            protocol,
        })
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.socket.local_addr().ok()?.as_socket()
    }

    /// The next connection, made non-blocking.
    pub(super) fn accept(&self, send_buffer: Option<usize>) -> io::Result<Socket> {
        let (socket, _) = self.socket.accept()?;
        socket.set_nonblocking(true)?;
        if self.file.is_none() {
            socket.set_tcp_nodelay(true)?;
        }
        if let Some(bytes) = send_buffer {
            socket.set_send_buffer_size(bytes)?;
        }
        Ok(socket)
    }
}

fn cannot_listen(address: &str, cause: io::Error) -> io::Error {
    let message = format!("cannot listen on {address:?}: {cause}");
    io::Error::new(cause.kind(), message)
}

fn bind_tcp(address: &str) -> io::Result<TcpListener> {
    let (host, port) = address.rsplit_once(':').unwrap_or(("", address));
    match port.parse::<u16>() {
        Ok(port) if host.is_empty() => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Ok(_) if !host.contains('/') => TcpListener::bind(address),
        _ => Err(invalid("expected a port up to 65535, or host:port")),
    }
}

fn bind_unix(path: &Path) -> io::Result<Socket> {
    let bytes = path.as_os_str().as_bytes();
    if bytes.is_empty() || bytes.contains(&0) {
        // These would name an abstract socket, which is open to every user.
        return Err(invalid("the path is empty or holds a NUL byte"));
    }
    let address = SockAddr::unix(path)?;
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    net::restrict_to_owner(&socket)?;
    if is_abandoned(path, &address)? {
        fs::remove_file(path)?;
    }
    socket.bind(&address)?;
    Ok(socket)
}

/// Whether there is a socket at `path` that nobody listens on.
fn is_abandoned(path: &Path, address: &SockAddr) -> io::Result<bool> {
    if !fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
        return Ok(false);
    }
    let probe = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    probe.set_nonblocking(true)?;
    let connected = probe.connect(address);
    Ok(connected.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused))
}

/// Removes a socket's file on drop, unless something else has taken its place.
struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

fn identity(file: Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl SocketFile {
    fn at(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path::absolute(path)?,
            identity: identity(fs::symlink_metadata(path)?),
        })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| identity(file) == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
