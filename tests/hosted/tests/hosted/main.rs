//! hazq where a host decides which code runs on which thread.

mod hazard;
mod queue;
#[cfg(target_os = "linux")]
mod telemetry;

use std::sync::mpsc;
use std::{env, thread};

use generator::Generator;
use libloading::{Library, library_filename};

/// The plug-in, which cargo has put beside this binary.
fn load_plugin() -> Library {
    let path = env::current_exe().unwrap();
    // SAFETY: it runs nothing of its own as it is loaded or unloaded.
    unsafe { Library::new(path.with_file_name(library_filename("plugin"))) }.unwrap()
}

/// Runs a stackful coroutine to its end, and moves it to the other of two threads each time that it
/// yields. The thread that it has left calls `meanwhile`, again and again.
fn migrate(coroutine: Generator<'static, (), ()>, meanwhile: impl Fn() + Sync) {
    let ((to_first, first), (to_second, second)) = (mpsc::channel(), mpsc::channel());
    to_first.send(coroutine).unwrap();
    thread::scope(|scope| {
        for (inbox, other) in [(first, to_second), (second, to_first)] {
            let meanwhile = &meanwhile;
            scope.spawn(move || {
                loop {
                    match inbox.try_recv() {
                        Ok(mut coroutine) => match coroutine.resume() {
                            Some(()) => other.send(coroutine).unwrap(),
                            None => return,
                        },
                        Err(mpsc::TryRecvError::Empty) => meanwhile(),
                        Err(mpsc::TryRecvError::Disconnected) => return,
                    }
                }
            });
        }
    });
}
