//! Programs that must not compile. Each follows a twin that does, and differs only in the misuse.
//!
//! A cell takes no `Rc`:
//!
//! ```
//! hazq::hazard::Atomic::new(std::sync::Arc::new(0));
//! ```
//! ```compile_fail,E0277
//! hazq::hazard::Atomic::new(std::rc::Rc::new(0));
//! ```
//!
//! Nor a `Cell`, which its readers would share:
//!
//! ```
//! hazq::hazard::Atomic::new(std::sync::Mutex::new(0));
//! ```
//! ```compile_fail,E0277
//! hazq::hazard::Atomic::new(std::cell::Cell::new(0));
//! ```
//!
//! Nor what only its own thread may drop:
//!
//! ```
//! static LOCK: std::sync::Mutex<u8> = std::sync::Mutex::new(0);
//! hazq::hazard::Atomic::new(*LOCK.lock().unwrap());
//! ```
//! ```compile_fail,E0277
//! static LOCK: std::sync::Mutex<u8> = std::sync::Mutex::new(0);
//! hazq::hazard::Atomic::new(LOCK.lock().unwrap());
//! ```
//!
//! Nor a borrow, which a late destructor could outlive:
//!
//! ```
//! let text = String::new();
//! hazq::hazard::Atomic::new(text);
//! ```
//! ```compile_fail,E0597
//! let text = String::new();
//! hazq::hazard::Atomic::new(&text);
//! ```
//!
//! An `Rc` cannot be retired:
//!
//! ```
//! let object = Box::into_raw(Box::new(std::sync::Arc::new(0)));
//! unsafe { hazq::hazard::Domain::new().retire(object) };
//! ```
//! ```compile_fail,E0277
//! let object = Box::into_raw(Box::new(std::rc::Rc::new(0)));
//! unsafe { hazq::hazard::Domain::new().retire(object) };
//! ```
//!
//! Nor ride in a deleter:
//!
//! ```
//! let pool = std::sync::Arc::new(0);
//! unsafe { hazq::hazard::Domain::new().retire_with(&mut 0, move |_: *mut u8| drop(pool)) };
//! ```
//! ```compile_fail,E0277
//! let pool = std::rc::Rc::new(0);
//! unsafe { hazq::hazard::Domain::new().retire_with(&mut 0, move |_: *mut u8| drop(pool)) };
//! ```
//!
//! Guards, hazards and offloads stay on their thread:
//!
//! ```
//! fn send<T: Send>() {}
//! send::<hazq::hazard::Atomic<u8>>();
//! send::<hazq::hazard::Domain>();
//! send::<hazq::hazard::Reclaimer>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<hazq::hazard::Guard<'static, u8>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<hazq::hazard::Hazard<'static>>();
//! ```
//! ```compile_fail,E0277
//! fn send<T: Send>() {}
//! send::<hazq::hazard::Offload<'static>>();
//! ```
//!
//! A guard does not outlive its cell:
//!
//! ```
//! let cell = hazq::hazard::Atomic::new(0);
//! let guard = cell.load();
//! drop(guard);
//! drop(cell);
//! ```
//! ```compile_fail,E0505
//! let cell = hazq::hazard::Atomic::new(0);
//! let guard = cell.load();
//! drop(cell);
//! drop(guard);
//! ```
//!
//! Nor a hazard its domain:
//!
//! ```
//! let domain = hazq::hazard::Domain::new();
//! let hazard = domain.hazard();
//! drop(hazard);
//! drop(domain);
//! ```
//! ```compile_fail,E0505
//! let domain = hazq::hazard::Domain::new();
//! let hazard = domain.hazard();
//! drop(domain);
//! drop(hazard);
//! ```
//!
//! A cell always protects in its own domain, so no other domain's hazard can be aimed at it:
//!
//! ```
//! let shared = std::sync::atomic::AtomicPtr::<u8>::default();
//! hazq::hazard::Domain::new().hazard().protect(&shared);
//! ```
//! ```compile_fail,E0308
//! let shared = hazq::hazard::Atomic::<u8>::default();
//! hazq::hazard::Domain::new().hazard().protect(&shared);
//! ```
