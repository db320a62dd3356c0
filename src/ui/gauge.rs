//! Bars, spinners and the time left, from indicatif.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};
use parking_lot::Mutex;

use super::style::cyan;
use crate::types::event::Millis;

/// A fake terminal that captures what indicatif draws, so that it can become part of a row. It holds the width and the
/// captured text.
#[derive(Clone, Debug, Default)]
struct Canvas(Arc<Mutex<(usize, String)>>);

impl TermLike for Canvas {
    fn width(&self) -> u16 {
        self.0.lock().0.try_into().unwrap_or(u16::MAX)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.0.lock().1.push_str(text);
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}

static STYLE: LazyLock<ProgressStyle> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{wide_bar:.cyan/dim}").expect("the template is valid");
    style.progress_chars("━╸─").tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ ")
});

/// Draws a bar such as `━━━━━╸────────`. All calls share one canvas, so only the drawing thread may call this.
pub(super) fn bar(position: usize, length: usize, columns: usize) -> String {
    static PEN: LazyLock<(Canvas, ProgressBar)> = LazyLock::new(|| {
        let canvas = Canvas::default();
        let target = ProgressDrawTarget::term_like(Box::new(canvas.clone()));
        (canvas, ProgressBar::with_draw_target(None, target).with_style(STYLE.clone()))
    });
    let (canvas, pen) = &*PEN;
    *canvas.0.lock() = (columns.max(1), String::new());
    pen.update(|state| {
        state.set_len(length.max(1) as u64);
        state.set_pos(position as u64);
    });
    std::mem::take(&mut canvas.0.lock().1)
}

pub(super) fn spinner(now: Millis) -> String {
    cyan(STYLE.get_tick_str(now / 100))
}

/// How far a map has come.
pub(super) struct Tally {
    pub total: usize,
    pub done: usize,
    pub failed: usize,
    pace: Option<ProgressBar>,
}

impl Tally {
    pub fn new(total: usize) -> Self {
        Self { total, done: 0, failed: 0, pace: None }
    }

    pub fn set(&mut self, total: usize, done: usize, failed: usize) {
        self.total = total;
        self.done = done;
        self.failed = failed;
        // Measure the pace only over the items left at the start, since a resumed map begins with some already done.
        let left = total.saturating_sub(done + failed) as u64;
        let target = ProgressDrawTarget::hidden;
        let pace = self.pace.get_or_insert_with(|| ProgressBar::with_draw_target(Some(left), target()));
        pace.set_position(pace.length().unwrap_or(0).saturating_sub(left));
    }

    /// Unknown until an item succeeds, because a quick failure says nothing about the others.
    pub fn time_left(&self) -> Option<Duration> {
        self.pace.as_ref().filter(|pace| pace.position() > 0 && self.done > 0).map(ProgressBar::eta)
    }
}
