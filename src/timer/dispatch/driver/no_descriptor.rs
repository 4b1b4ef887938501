//! Stands in for `descriptor.rs` off Linux, where `Timers` has nothing to wait on.

use std::io;
use std::sync::Weak;

use super::Wake;
use super::portable::PortableDriver;
use crate::timer::clock::Clock;

pub(crate) struct Descriptor;

impl Descriptor {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn waker(&self) -> Weak<dyn Wake> {
        Weak::<PortableDriver>::new()
    }

    pub(crate) fn clear_wakes(&self) {}

    pub(crate) fn arm(&self, _: &Clock, _time: u64) {}
}
