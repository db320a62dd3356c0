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

pub use self::approval::approval_lines;
pub use self::closing::{closing, next_steps, work_done};
pub use self::format::{cost, count, elapsed, tokens};
pub use self::frontend::{Mode, Ui, map_row, restore_terminal};
pub use self::output::{answer, at_terminal, diff, error, json, note, out, table};
pub use self::prompt::confirm;
pub use self::screen::check_stdout;
pub use self::text::inert;
pub use self::tree::trace_tree;
