//! Addresses and socket files.

use std::fs;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use hazq::telemetry::Dropped;

use crate::support::{
    Client,
    Transport::{Tcp, Unix},
    quiet, serve,
};
use common::{in_forked_child, isolated};

#[test]
fn a_bare_port_means_loopback() {
    for address in ["0", ":0", " 0\r\n", "127.0.0.1:0"] {
        let server = quiet().tcp(address).prometheus(address).build().unwrap();
        for bound in [server.tcp_addr(), server.prometheus_addr()] {
            assert_eq!(bound.unwrap().ip(), Ipv4Addr::LOCALHOST);
        }
    }
}

#[test]
fn a_bad_address_is_named_in_the_error() {
    let server = serve(quiet());
    let taken = server.tcp_addr().unwrap().to_string();
    for (address, kind) in [
        ("", ErrorKind::InvalidInput),
        ("70000", ErrorKind::InvalidInput),
        ("localhost", ErrorKind::InvalidInput),
        ("http://localhost:80", ErrorKind::InvalidInput),
        (&taken, ErrorKind::AddrInUse),
    ] {
        let refusal = quiet().tcp(address).build().unwrap_err();
        assert_eq!(refusal.kind(), kind, "{refusal}");
        assert!(refusal.to_string().contains(&format!("{address:?}")));
    }
    for path in ["", "\0abstract", &"long".repeat(100)] {
        let refusal = quiet().unix(path).build().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::InvalidInput, "{refusal}");
    }
}

#[test]
fn the_socket_file_is_for_its_owner_whatever_the_umask_and_goes_at_shutdown() {
    isolated(|| {
        // SAFETY: the call takes no pointer.
        unsafe { libc::umask(0) };
        let fixture = serve(quiet());
        let mode = fs::metadata(&fixture.path).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        drop(fixture.server);
        assert!(!fixture.path.exists());
    });
}

#[test]
fn only_an_abandoned_socket_is_replaced() {
    // Isolated, since another test's child process could hold the socket open for a moment.
    isolated(|| {
        let live = serve(quiet());
        let [file, abandoned] = ["file", "abandoned"].map(|name| live.path.with_file_name(name));
        fs::write(&file, "precious").unwrap();
        for path in [&live.path, &file] {
            let refusal = quiet().unix(path).build().unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::AddrInUse);
        }
        assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
        live.connect(Unix);

        drop(UnixListener::bind(&abandoned).unwrap());
        let _server = quiet().unix(&abandoned).build().unwrap();
        UnixStream::connect(&abandoned).unwrap();
    });
}

#[test]
fn shutdown_leaves_a_successors_socket_alone() {
    let first = serve(quiet());
    fs::remove_file(&first.path).unwrap();
    let _second = quiet().unix(&first.path).build().unwrap();
    drop(first.server);
    UnixStream::connect(&first.path).unwrap();
}

#[test]
fn a_forked_child_leaves_its_parents_server_alone() {
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("debug.sock");
        let mut server = Some(quiet().unix(&path).build().unwrap());
        in_forked_child(|| {
            let server = server.take().unwrap();
            assert_eq!(server.event("from the child"), Err(Dropped::Forked));
        });
        let mut client = Client::new(OwnedFd::from(UnixStream::connect(&path).unwrap()).into());
        client.expect("hello");
        server.as_ref().unwrap().event("from the parent").unwrap();
        assert_eq!(client.text("event"), "from the parent");
    });
}

/// How many calls of `accept4` are still to fail, each with a connection's network error.
static FAILING_ACCEPTS: AtomicUsize = AtomicUsize::new(0);

/// Takes the place of libc's function in this binary, since loopback has no network errors.
#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    listener: libc::c_int,
    address: *mut libc::sockaddr,
    length: *mut libc::socklen_t,
    flags: libc::c_int,
) -> libc::c_int {
    let errors = [
        libc::ENETDOWN,
        libc::EPROTO,
        libc::EHOSTUNREACH,
        libc::ECONNABORTED,
    ];
    let failing = FAILING_ACCEPTS.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
    // SAFETY: `errno` is the thread's own, and the caller vouches for the pointers.
    unsafe {
        let Ok(left) = failing else {
            return libc::syscall(libc::SYS_accept4, listener, address, length, flags) as _;
        };
        *libc::__errno_location() = errors[left % errors.len()];
    }
    -1
}

#[test]
fn one_connections_network_error_does_not_pause_the_listeners() {
    isolated(|| {
        let (server, start) = (serve(quiet()), Instant::now());
        FAILING_ACCEPTS.store(800, SeqCst);
        server.connect(Tcp);
        assert_eq!(FAILING_ACCEPTS.load(SeqCst), 0);
        // Pausing for any one of the errors would take ten seconds.
        assert!(start.elapsed() < Duration::from_secs(9));
    });
}
