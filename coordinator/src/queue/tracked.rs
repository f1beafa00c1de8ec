//! A value that knows whether it differs from its copy in the store.

use std::ops::Deref;

/// A stored value with a dirty flag. Read it through `Deref`. It changes only through
/// [`edit`](Self::edit), which sets the flag, so no change goes unsaved.
pub struct Tracked<T> {
    value: T,
    is_unsaved: bool,
}

impl<T> Tracked<T> {
    /// Wraps a value that is not in the store yet.
    pub fn new(value: T) -> Self {
        Self {
            value,
            is_unsaved: true,
        }
    }

    /// A value that was read from the store.
    pub fn loaded(value: T) -> Self {
        Self {
            value,
            is_unsaved: false,
        }
    }

    pub fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }

    /// Borrows the value in order to change it, and marks it as unsaved.
    pub fn edit(&mut self) -> &mut T {
        self.is_unsaved = true;
        &mut self.value
    }

    /// Marks the value as saved and returns it. The caller must write it to the store.
    pub fn take_for_saving(&mut self) -> &T {
        self.is_unsaved = false;
        &self.value
    }
}

impl<T> Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
