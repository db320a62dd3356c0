//! A folder whose files can be read and replaced, and never left.
