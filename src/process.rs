//! Child processes that never outlive omni.
