//! A domain's options. `DomainBuilder` documents them.

use crate::sync::MODEL;

/// While offloaded, a thread lets this many times the usual bytes pile up.
const OFFLOADED_BYTES_FACTOR: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub(crate) threshold: Amount,
    pub(crate) hard_cap: usize,
    pub(crate) asymmetric: bool,
}

/// An amount of garbage.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount {
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
}

impl Options {
    pub(crate) const DEFAULT: Self = Self {
        threshold: Amount {
            objects: if MODEL { 1 } else { 128 },
            bytes: 256 << 10,
        },
        hard_cap: 4096,
        asymmetric: false,
    };

    /// The garbage at which an offloaded thread scans after all.
    pub(crate) fn offloaded_limit(&self) -> Amount {
        Amount {
            objects: self.hard_cap.max(self.threshold.objects),
            bytes: self.threshold.bytes.saturating_mul(OFFLOADED_BYTES_FACTOR),
        }
    }
}

impl Amount {
    #[inline]
    pub(crate) fn reaches(self, limit: Self) -> bool {
        self.objects >= limit.objects || self.bytes >= limit.bytes
    }
}
