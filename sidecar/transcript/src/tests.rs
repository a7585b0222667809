//! The items of each form.
