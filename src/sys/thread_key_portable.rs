//! No pthread key is used off Linux, or in a model.

use std::ffi::c_void;

pub(crate) enum Key {}

impl Key {
    pub(crate) fn get_or_create(_: unsafe fn(*mut c_void)) -> Option<&'static Self> {
        None
    }

    pub(crate) fn get(&self) -> *mut c_void {
        match *self {}
    }

    pub(crate) fn set(&self, _: *mut c_void) -> bool {
        match *self {}
    }
}
