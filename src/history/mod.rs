//! Diff, undo, merge and restore, over recorded file changes.
