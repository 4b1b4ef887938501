//! Addresses and socket files.

use std::fs;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};

use crate::common::isolated;
use crate::support::{Transport::Unix, quiet, serve};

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
