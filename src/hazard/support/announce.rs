//! The reader's side of the protocol: announce, fence, and look again.

/// Returns the first loaded value whose key the reader's slot is known to hold.
///
/// `announced` is the key that the slot holds already, fenced. `announce` stores another, and
/// fences. A scan fences after an object is unlinked and before it reads the slots, so either it
/// sees the key, or the next `load` sees the object gone.
#[inline(always)]
pub(crate) fn announce_and_validate<V: Copy>(
    mut announced: usize,
    load: impl Fn() -> V,
    key: impl Fn(V) -> usize,
    mut announce: impl FnMut(usize),
) -> V {
    loop {
        // It is this value that is returned: an earlier one with the same key may point to an
        // object that has since been freed.
        let value = load();
        if key(value) == announced {
            return value;
        }
        announced = key(value);
        announce(announced);
    }
}
