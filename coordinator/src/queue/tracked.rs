//! A value that knows whether it differs from its copy in the store.

use std::ops::Deref;

/// Anyone may read it, but it changes only through [`edit`](Self::edit), so no change goes unsaved.
pub struct Tracked<T> {
    value: T,
    is_unsaved: bool,
}

impl<T> Tracked<T> {
    /// A value that the store lacks.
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

    pub fn edit(&mut self) -> &mut T {
        self.is_unsaved = true;
        &mut self.value
    }

    /// The value, which the caller must write to the store.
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
