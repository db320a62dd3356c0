//! Everything that a person sees, and the one owner of the terminal.

mod approval;
mod board;
mod closing;
mod format;
mod frame;
mod frontend;
mod gauge;
mod keyboard;
mod lines;
mod log;
mod markdown;
mod output;
mod printer;
mod prompt;
mod row;
mod screen;
mod style;
mod text;
mod tree;

pub use approval::approval_lines;
pub use closing::{closing, next_steps, work_done};
pub use format::{cost, count, elapsed, tokens};
pub use frontend::{Mode, Ui, map_row, restore_terminal};
pub use output::{answer, at_terminal, diff, error, json, note, out, table};
pub use prompt::confirm;
pub use screen::check_stdout;
pub use text::inert;
pub use tree::trace_tree;
