//! In a library that `dlopen` has loaded, glibc takes a lock of the loader's for the very first
//! access to any thread-local, by whichever thread. This makes that access as the library is loaded,
//! so that no later call waits for another thread's `dlopen`.

use std::cell::Cell;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = touch;

extern "C" fn touch() {
    thread_local!(static ANY: Cell<u8> = const { Cell::new(0) });
    ANY.with(|any| _ = std::hint::black_box(any));
}
