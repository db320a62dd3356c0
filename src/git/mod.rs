//! Worktrees, and the changes that commands make in a repository.
