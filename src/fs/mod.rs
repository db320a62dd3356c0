//! Access to files: confined to a folder, safe on disks that ignore case, and off the async threads.

pub mod age;
pub mod blocking;
pub mod cache;
pub mod case;
pub mod home;
pub mod selection;
pub mod stat;
pub mod tree;
