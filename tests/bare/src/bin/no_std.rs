//! A program with no std and no C library. Linux loads it all the same, and its one system call
//! reports the result: 0, or 101 after a panic.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(not(target_os = "none"))]
fn main() {
    bare::check_queues();
}

#[cfg(target_os = "none")]
mod runtime {
    use core::alloc::{GlobalAlloc, Layout};
    use core::arch::asm;
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    const HEAP_BYTES: usize = 16 << 20;
    static mut HEAP: [u8; HEAP_BYTES] = [0; HEAP_BYTES];

    /// Hands out the heap from its start, and takes nothing back.
    struct Bump(AtomicUsize);

    #[global_allocator]
    static ALLOCATOR: Bump = Bump(AtomicUsize::new(0));

    // SAFETY: each block is aligned, lies in the heap, and overlaps no other.
    unsafe impl GlobalAlloc for Bump {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let room = layout.size() + layout.align();
            let offset = self.0.fetch_add(room, Relaxed);
            if offset + room > HEAP_BYTES {
                return core::ptr::null_mut();
            }
            let start = (&raw mut HEAP).cast::<u8>().wrapping_add(offset);
            start.wrapping_add(start.align_offset(layout.align()))
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    fn exit(status: usize) -> ! {
        // SAFETY: this is Linux's `exit`, which does not return.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("syscall", in("rax") 60, in("rdi") status, options(noreturn));
            #[cfg(target_arch = "arm")]
            asm!("movs r7, #1", "svc #0", in("r0") status, options(noreturn));
        }
    }

    #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! {
        exit(101)
    }

    // The stack is aligned for a call, and not as after one, so this makes a call.
    #[cfg(target_arch = "x86_64")]
    core::arch::global_asm!(".globl _start", "_start: call {}", sym run);

    #[cfg_attr(target_arch = "arm", unsafe(export_name = "_start"))]
    extern "C" fn run() -> ! {
        bare::check_queues();
        exit(0)
    }
}
